import assert from "node:assert/strict";
import { test } from "node:test";

import { Figures, series } from "../page/figures.js";
import { byteRate, duration, rate } from "../page/format.js";
import { quantile } from "../page/histogram.js";
import { History, ranges } from "../page/history.js";
import { splitAtPauses } from "../page/scales.js";

const bounds = [1000, 2000, 4000];

/**
 * A copy with one sink. Times are in seconds, by its node's clock.
 * @param {{node?: string, phase?: string, started?: number, time: number, records: number, counts?: number[]}} of
 * @returns {API.Copy}
 */
const copy = ({ node = "a", phase = "running", started = 0, time, records, counts }) => ({
  microflow: "m", node, phase, started: new Date(started * 1000).toISOString(), time: new Date(time * 1000).toISOString(),
  vertices: { v: { in: records, end_to_end: { counts } } },
});

/** @param {...API.Copy[]} answers one for each second */
function after(...answers) {
  const figures = new Figures();
  answers.forEach((copies, i) => figures.add({ bounds_ns: bounds, copies }, i * 1000));
  return figures;
}

/** @param {Figures} figures */
const seen = (figures) => [figures.rate("m", series.in("v")), figures.latency(series.endToEnd, 0.5)];

test("quantiles are interpolated within a bucket", () => {
  assert.equal(quantile([0, 10, 10], bounds, 0.25), 1500);
  assert.equal(quantile([0, 10, 10], bounds, 0.75), 3000);
  assert.equal(quantile([0, 0, 0, 1], bounds, 0.5), 4000);
  assert.equal(quantile([], bounds, 0.5), undefined);
});

test("the shards of a vertex add up, whatever their nodes' clocks", () => {
  /** @type {(shard: string, time: number, records: number) => API.Copy} */
  const shard = (name, time, records) => ({ ...copy({ time, records }), shard: name, in: 0, vertices: { v: { in: records, failed: 2 } } });
  /** @type {(time: number, records: number) => API.Copy} */
  const rest = (time, records) => ({ ...copy({ time, records }), in: records, vertices: {} });
  const figures = after([rest(100, 0), shard("v#0", 100, 0), shard("v#1", 100, 0)], [rest(101, 25), shard("v#0", 101, 10), shard("v#1", 102, 30)]);
  assert.equal(figures.rate("m", series.in("v")), 25);
  assert.equal(figures.rate("m", series.entering("m")), 25);
  assert.equal(figures.total({ name: "v", microflow: "m", operator: "task", role: "transform" }, "failed"), 4);
});

test("what a copy did before the page was opened does not count", () => {
  const first = [copy({ time: 100, records: 5000, counts: [5000] })];
  assert.deepEqual(seen(after(first)), [undefined, undefined]);
  assert.deepEqual(seen(after(first, [copy({ time: 102, records: 5020, counts: [5000, 20] })])), [10, 1500]);
});

test("an answer that is shared with another viewer is not a pause", () => {
  const [first, second] = [[copy({ time: 100, records: 0 })], [copy({ time: 101, records: 10 })]];
  assert.deepEqual(seen(after(first, second, second)), [10, undefined]);
});

test("a move between two answers keeps the rate, and shows its latency", () => {
  const moved = after([copy({ time: 100, records: 0 })], [copy({ time: 101, records: 10 })],
    [copy({ node: "b", started: 500, time: 500.5, records: 3, counts: [0, 0, 3] })]);
  assert.deepEqual(seen(moved), [10, 3000]);
});

test("a standby does not halve the rate", () => {
  const answer = (/** @type {number} */ time) => [copy({ time, records: time * 10 }), copy({ node: "b", phase: "standing by", time, records: 0 })];
  assert.deepEqual(seen(after(answer(100), answer(101))), [10, undefined]);
});

test("a silent node has no rate, and its past is not news when it is back", () => {
  const before = [[copy({ time: 100, records: 0 })], [copy({ time: 101, records: 10 })], []];
  assert.deepEqual(seen(after(...before)), [undefined, undefined]);
  assert.deepEqual(seen(after(...before, [copy({ time: 103, records: 30, counts: [30] })])), [10, undefined]);
});

test("the history forgets what no range shows, and tells a gap from a quiet time", () => {
  const history = new History();
  const end = 2 * 86_400_000;
  for (let time = 10_000; time <= end; time += 10_000) history.add(time - 10_000, time, [["s", [1]]]);
  ranges.forEach(({ step, slots }, range) => {
    assert.ok(history.read("s", range, end).every(({ counts }) => counts));
    assert.ok(history.read("s", range, end - (slots + 1) * step).every(({ counts }) => !counts));
  });
  history.add(end + 2000, end + 3000, [["s", [0, 7]]]);
  assert.deepEqual(history.read("s", 0, end + 3000).slice(-4).map(({ counts }) => counts), [[1], undefined, [], [0, 7]]);
});

test("the chart's line breaks where no records came for long", () => {
  const points = [1, 2, 3, 40, 80, 81].map((time) => ({ time }));
  assert.deepEqual(splitAtPauses(points, 10).map((line) => line.map(({ time }) => time)), [[1, 2, 3], [40], [80, 81]]);
});

test("figures are rounded into the next unit, and an unknown one is no zero", () => {
  assert.deepEqual([duration(999_900), duration(444_000), rate(0), rate(0.25), rate(12_345), byteRate(undefined)], ["1 ms", "444 µs", "0/s", "0.25/s", "12.3k/s", "–"]);
});
