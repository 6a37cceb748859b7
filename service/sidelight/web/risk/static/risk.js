// Conveniences. The pages work without them.

// Forget the POST, so that Back gives an empty form and not the browser's error page.
history.replaceState(null, "");

const result = document.getElementById("result");

if (result) {
  const print = document.getElementById("print");
  print.hidden = false;
  print.addEventListener("click", () => window.print());

  document.getElementById("entries").addEventListener("input", () => {
    result.classList.add("stale");
    document.getElementById("stale").hidden = false;
  });
}

// A download leaves the page as it is, so the last file's error must go when another is chosen.
document.getElementById("file")?.addEventListener("change", ({ target }) => {
  document.getElementById("file-error")?.remove();
  target.removeAttribute("aria-invalid");
  target.removeAttribute("aria-describedby");
});
