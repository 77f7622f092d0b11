// Sorting a view's rows into panels and curves, and finding curves that hide one another.

import { flagsOf, named, positionOf, statisticOf, valuesOf } from "./data.js";
import { hasUnit, isLocation, settingOf } from "./text.js";
import { rowsOf, varies } from "./view.js";

const MOST_PANELS = 16;
export const MOST_CURVES = 16;
// Curves closer than this share of a panel's height cannot be told apart by eye.
const OVERLAP = 0.006;

/** The dimension along the axis, and the panels, each with its curves, each with its rows. */
export function arrange(view) {
  const { source } = view;
  const axis = varies(view, view.x) ? view.x : source.measure;
  const apart = view.apart && axis !== source.measure;
  const others = source.dims.filter((dim) => dim !== axis && varies(view, dim));
  const curveDims = others.filter((dim) => !apart || dim !== source.measure);
  const scaled = source.isScore && hasUnit(view.statistic);
  const panelOf = (row) => {
    const position = positionOf(source.measure, row);
    return apart ? position : scaled ? source.measures[position].scale : "";
  };
  // A curve has the same number, and so the same look, in every panel.
  const numbers = new Map();
  const curveOf = (row) => {
    const key = curveDims.map((dim) => positionOf(dim, row)).join();
    if (!numbers.has(key)) numbers.set(key, numbers.size);
    return numbers.get(key);
  };
  const groups = [...grouped(rowsOf(view), panelOf).values()];
  const panels = groups.slice(0, MOST_PANELS).map((rows) => {
    const curves = [...grouped(rows, curveOf)];
    const measures = [...new Set(rows.map((row) => positionOf(source.measure, row)))];
    // A panel of one measure has that measure as its heading.
    const naming = curveDims.filter((dim) => dim !== source.measure || measures.length > 1);
    return {
      measures,
      allCurves: curves.length,
      curves: curves.slice(0, MOST_CURVES).map(([number, rows]) => ({
        number,
        name: settingOf(
          naming,
          rows[0],
          source.measures[positionOf(source.measure, rows[0])].title,
        ),
        rows: axis.numbers ? rows.sort((a, b) => placeOf(axis, a) - placeOf(axis, b)) : rows,
      })),
    };
  });
  for (const panel of panels) {
    panel.log = isLogarithmic(view, panel);
    panel.overlaps = axis.numbers ? overlapsIn(view, panel) : [];
  }
  return { axis, panels, allPanels: groups.length, sharedLegend: apart };
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

export function placeOf(axis, row) {
  return axis.numbers[positionOf(axis, row)];
}

/** The interval round each point, as functions of the row, or null if the statistic has none. */
export function intervalOf({ source, statistic, interval }) {
  if (interval === "none" || !["mean", "median"].includes(statistic)) return null;
  const of = (name) => (row) => statisticOf(source, name)[row];
  if (interval === "quantiles" || statistic === "median") {
    return { name: "5% to 95% of replicates", low: of("q05"), high: of("q95") };
  }
  if (interval === "ci") {
    return { name: `${source.confidence} interval`, low: of("ci_low"), high: of("ci_high") };
  }
  const [mean, std] = [of("mean"), of("std")];
  return {
    name: "± 1 SD",
    low: (row) => mean(row) - std(row),
    high: (row) => mean(row) + std(row),
  };
}

/** The exact value or the fair share for each row, if the view asks and the source has one. */
export function guideOf({ source, statistic, guide }) {
  const column = named(source.guides, `guide_${statistic}`);
  return guide && column ? valuesOf(column) : null;
}

export function doubtsOf({ source, statistic }, row) {
  return flagsOf(source, row).filter((flag) => flag.affects.includes(statistic));
}

export function extent(numbers) {
  const finite = numbers.filter(Number.isFinite);
  return [Math.min, Math.max].map((end) => finite.reduce((a, b) => end(a, b), finite[0]));
}

function isLogarithmic({ source, statistic, yscale }, panel) {
  if (yscale !== "auto") return yscale === "log";
  const rows = panel.curves.flatMap((curve) => curve.rows);
  const values = statisticOf(source, statistic);
  const [low, high] = extent(rows.map((row) => values[row]));
  if (["std", "cv", "sem", "count"].includes(statistic)) return low > 0 && high > 30 * low;
  if (!isLocation(statistic)) return false;
  // A logarithmic axis would blow noise round zero up into a curve.
  const nearZero = valuesOf(named(source.flags, "cv_unreliable"));
  return source.isScore && low > 0 && high > 1e4 * low && !rows.some((row) => nearZero[row]);
}

/** The groups of curves that lie on one another, and whether their values are equal too. */
function overlapsIn(view, panel) {
  const values = statisticOf(view.source, view.statistic);
  const height = (row) => panel.log ? Math.log10(values[row]) : values[row];
  // The intervals stretch the axis too, which brings the curves closer together.
  const interval = panel.log ? null : intervalOf(view);
  const drawn = (row) =>
    interval ? [height(row), interval.low(row), interval.high(row)] : height(row);
  const [low, high] = extent(panel.curves.flatMap((curve) => curve.rows.flatMap(drawn)));
  const within = (a, b, gap) =>
    a.rows.every((row, i) => {
      const [first, second] = [height(row), height(b.rows[i])];
      return Object.is(first, second) || Math.abs(first - second) <= gap;
    });
  const groups = [];
  for (const curve of panel.curves.filter(({ rows }) => rows.map(height).some(Number.isFinite))) {
    const group = groups.find(([first]) => within(first, curve, OVERLAP * (high - low)));
    if (group) group.push(curve);
    else groups.push([curve]);
  }
  const rounding = 1e-14 * Math.max(Math.abs(low), Math.abs(high));
  return groups.filter((curves) => curves.length > 1).map((curves) => ({
    curves,
    equal: curves.every((curve) => within(curves[0], curve, rounding)),
  }));
}
