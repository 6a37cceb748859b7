// Follows a study's state on its own page. A reader at work is told of a change, never interrupted.

import { $, ask, poll } from "./api.js";

const page = $("[data-progress]");

poll(async () => {
  const now = await ask(page.dataset.progress);
  const study = now.studies[page.dataset.study];
  if ($("#study-state")) $("#study-state").innerHTML = study.state;
  $("#study-delivery").innerHTML = study.delivery;
  if (study.version === page.dataset.version) return;
  if ($("#reading")) $("#changed").hidden = false;
  else if (!$("dialog[open]")) location.reload();
});
