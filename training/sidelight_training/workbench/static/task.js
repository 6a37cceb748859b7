// A panel's current job: its progress, a way to cancel it, and its failure if it fails.

import { call } from "./api.js";
import { button, html } from "./dom.js";

export class Task {
  #turn = 0;
  #jobId = null;

  constructor(area) {
    this.area = area;
    this.panel = area.closest("section");
  }

  // After `run`, this means that a newer job has taken over.
  get isBusy() {
    return this.panel.ariaBusy === "true";
  }

  // Resolves to the result, or to null if the job failed, was cancelled or was overtaken.
  async run(kind, body, title = "") {
    this.cancel();
    const turn = this.#turn;
    const [bar, stage] = [html("progress", { "aria-label": "Progress" }), html("span")];
    const cancel = button("Cancel", () => this.cancel("Cancelled."));
    const working = html("div", { class: "working" }, bar, stage, cancel);
    this.panel.ariaBusy = "true";
    try {
      let job = await call(`jobs/${kind}`, body);
      while (turn === this.#turn && job.state === "running") {
        // A quick job is done by the first answer, so nothing flickers for it.
        if (!working.isConnected) this.area.replaceChildren(working);
        this.#jobId = job.id;
        stage.textContent = title + job.stage;
        if (job.total) bar.value = job.done / job.total;
        else bar.removeAttribute("value");
        job = await call(`jobs/${job.id}`);
      }
      if (turn !== this.#turn) {
        if (job.state === "running") await call(`jobs/${job.id}`, null, "DELETE");
        return null;
      }
      this.#finish(job.error);
      return job.result ?? null;
    } catch (error) {
      if (turn === this.#turn) this.#finish(error.message);
      return null;
    }
  }

  cancel(message) {
    this.#turn++;
    if (this.#jobId) call(`jobs/${this.#jobId}`, null, "DELETE");
    this.#finish(message);
  }

  #finish(message) {
    this.#jobId = null;
    this.panel.ariaBusy = "false";
    this.area.replaceChildren(message ? html("p", { class: "problem" }, message) : "");
  }
}
