// The details of the vertex that is selected in the drawing.

import { h } from "./dom.js";
import { series } from "./figures.js";
import { bytes, count, duration, rate } from "./format.js";
import { icon } from "./parts.js";
import { set } from "./state.js";
import { tailVertex } from "./tail.js";

/** @import { Watched } from "./state.js" */

/** @type {(label: string, value?: string | false) => import("./dom.js").Child} */
const fact = (label, value) => value && h("div", {}, h("dt", {}, label), h("dd", {}, value));

/** @param {Watched} watched */
export function inspector(watched) {
  const { graph, figures } = watched;
  const vertex = graph?.vertices.find(({ name }) => name === watched.vertex);
  if (!vertex) return undefined;
  const { name, microflow, role } = vertex;
  const owner = figures.owner(microflow);
  /** @param {string} of */
  const latencies = (of) => [0.5, 0.99].map((q) => duration(owner && figures.latency(of, q))).join(" / ");
  return h("div", { id: "inspector" },
    h("div", {}, h("h3", {}, name), h("p", { class: "muted" }, vertex.operator)),
    h("dl", {},
      fact("Reads", vertex.from?.join(", ")),
      fact("Key", vertex.key?.join(", ")),
      fact("In", role !== "source" && rate(figures.rate(microflow, series.in(name)))),
      fact("Out", role !== "sink" && rate(figures.rate(microflow, series.out(name)))),
      fact("Own time, p50 / p99", latencies(series.own(name))),
      fact("End to end, p50 / p99", role === "sink" && latencies(series.sink(name))),
      fact("Late", count(figures.total(vertex, "late"))),
      fact("Failed", count(figures.total(vertex, "failed"))),
      fact(`State of ${microflow}`, bytes(owner && (owner.state_bytes ?? 0))),
      fact("Checkpoint", owner?.checkpoint_age_ns ? `${duration(owner.checkpoint_age_ns)} ago` : undefined)),
    role !== "sink" && h("button", { onclick: () => tailVertex(name) }, "Tail"),
    h("button", { class: "quiet square", "aria-label": "Close the details", onclick: () => set(watched, { vertex: "" }) }, icon("M4 4l8 8M12 4l-8 8")));
}
