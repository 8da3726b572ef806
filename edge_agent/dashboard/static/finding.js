// The right side of Measure: the outcome for one sample, its values, and all its readings.

import { el, table } from "./dom.js";
import { counted, label, moment, percent, quantity, sentence, withUnit } from "./format.js";
import { gradeTag, productOf, STATUS_WORDS, targetOf, valuesText } from "./grades.js";

const OUTCOMES = {
  pass: ["good", "✓", "PASS"],
  fail: ["bad", "✕", "FAIL"],
  recheck: ["warn", "!", "RECHECK"],
  "pass after fail": ["warn", "!", "PASS AFTER A FAIL"],
  graded: ["plain", "◆"],
  stored: ["plain", "✓", "STORED"],
};

export function banner(tone, mark, title, ...lines) {
  const text = el(".words", el("h2", title), lines.map((line) => line && el("p", line)));
  return el(`.verdict.${tone}`, { role: "status" }, el("span.mark", { "aria-hidden": "true" }, mark), text);
}

export function findingPanel(station, finding) {
  const { deciding, outcome } = finding;
  const product = productOf(station, deciding.product);
  const [tone, mark, title = deciding.grade] = OUTCOMES[outcome];
  const about = [el("b", deciding.sample), ` · ${deciding.product} · ${moment(deciding.time)}`];
  return [
    banner(tone, mark, title, reason(product, finding), about),
    failNotice(station, finding.earlier_fail),
    outcome === "stored" && el("p.card.soft", "Collected spectra are downloaded under ", el("a", { href: `#/record/${station.name}` }, "Record"), "."),
    el(".values", quantityTiles(product, finding), classTiles(deciding)),
    finding.readings.length > 1 && readingsTable(station, product, finding),
  ];
}

/** A sample id may come round again, so an old outcome must not look like a new one. */
export function earlierPanel(station, finding) {
  const { deciding, outcome } = finding;
  const [, , title = deciding.grade] = OUTCOMES[outcome];
  const last = ["At ", moment(deciding.time), " it gave ", el("b", title), "."];
  return [
    banner("idle", "›", "Measured before", last, "Put the sample in place, and press Measure."),
    failNotice(station, anyFail(finding)),
    readingsTable(station, productOf(station, deciding.product), finding),
  ];
}

export function anyFail(finding) {
  return finding?.readings.find(({ verdict }) => verdict === "fail") ?? finding?.earlier_fail;
}

export function failNotice(station, fail) {
  if (!fail) return null;
  const values = valuesText(productOf(station, fail.product), fail.values);
  const lot = fail.lot ? `, in lot ${fail.lot}` : "";
  return el("p.notice.bad", el("b", `✕ Failed earlier, at ${moment(fail.time)}${lot}: `), values);
}

function reason(product, { outcome, deciding, disagree, replicates }) {
  if (outcome === "stored") return `${counted(replicates.length, "spectrum", "spectra")} kept for training.`;
  const parts = disagree ? ["The replicates disagree."] : [];
  if (deciding.reason) parts.push(sentence(deciding.reason));
  else if (deciding.status !== "ok") parts.push(sentence(STATUS_WORDS[deciding.status]));
  if (outcome !== "recheck") parts.push(byTheLimits(product, deciding));
  if (deciding.kind === "collected") parts.push("Kept for training.");
  return parts.join(" ");
}

/** What the grade asks for. For a fail that asks for nothing, what a pass would have needed. */
function byTheLimits(product, result) {
  const grade = product.grades.find(({ name }) => name === result.grade);
  const asked = (rule) => Object.entries(rule?.when ?? {}).map(([name, limits]) => limitWords(product, name, limits));
  if (asked(grade).length) return sentence(asked(grade).join(", and "));
  const passes = product.grades.filter(({ verdict }) => verdict === "pass").flatMap(asked);
  return result.verdict === "fail" && passes.length ? `It passes only if ${passes.join(", and ")}.` : "";
}

function limitWords(product, name, { min, max, classes }) {
  const amount = (limit) => withUnit(limit, targetOf(product, name));
  if (classes.length) return `${name} is ${classes.join(" or ")}`;
  if (min != null && max != null) return `${name} is between ${min} and ${amount(max)}`;
  return min != null ? `${name} is at least ${amount(min)}` : `${name} is at most ${amount(max)}`;
}

function quantityTiles(product, { quantities, replicates }) {
  const doubtful = replicates.some(({ status }) => status === "unfamiliar");
  return quantities.map(({ target: name, count, mean, sd, low, high }) => {
    const target = targetOf(product, name);
    return el(
      doubtful ? ".card.value.doubtful" : ".card.value",
      el("small", label(name), doubtful && " (not reliable)"),
      el("p", el("strong", quantity(mean, target)), target?.unit && ` ${target.unit}`),
      low != null && el("small", `95 % interval ${quantity(low, target)} to ${quantity(high, target)}`),
      sd != null && el("small", `Mean of ${count}, SD ${quantity(sd, target)}`),
    );
  });
}

function classTiles({ values, probabilities }) {
  return Object.entries(probabilities).map(([name, odds]) =>
    el(".card.value", el("small", label(name)), el("p", el("strong", values[name])), el("small", `${percent(odds[values[name]])} sure`)),
  );
}

function readingsTable(station, product, { readings, replicates, overall }) {
  const cells = (reading) => {
    const own = productOf(station, reading.product);
    const values = valuesText(own, reading.values) || STATUS_WORDS[reading.status];
    return [el("time", moment(reading.time)), values, gradeTag(own, reading)];
  };
  const spread = overall
    .filter(({ count }) => count > 1 && readings.length > replicates.length)
    .map(({ target: name, count, mean, sd }) => {
      const target = targetOf(product, name);
      return `${label(name)} mean ${quantity(mean, target)}, SD ${quantity(sd, target)} (n\u00a0=\u00a0${count})`;
    });
  const caption = [`${counted(readings.length, "reading")} of this sample`, ...spread].join(" · ");
  return el(".card.scroll.readings", el("p.soft", caption), table([], readings.map(cells)));
}
