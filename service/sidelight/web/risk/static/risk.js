// Two conveniences. The page works without them.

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
