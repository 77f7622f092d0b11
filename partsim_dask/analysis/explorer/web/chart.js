// Drawing a view with Plotly. Titles, legends and notes are plain HTML, which wraps on a phone.

import {
  DATA,
  flagsOf,
  matchMedia,
  named,
  Plotly,
  positionOf,
  statisticOf,
  valuesOf,
} from "./data.js";
import { arrange, doubtsOf, extent, guideOf, intervalOf, MOST_CURVES, placeOf } from "./panels.js";
import { element, escaped, hasUnit, rounded, settingOf } from "./text.js";
import { varies } from "./view.js";

// Curves differ in mark and dash as well as in colour, for readers who cannot see the colours.
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "star"];
const GLYPHS = "●■◆▲▼✚★";
const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];
const MOST_MARKS = 60;
const GUIDE_COLOUR = "#444";
const CONFIG = { displayModeBar: false, showSendToCloud: false, responsive: true };

/** Draw Plotly's traces and layout into `place`, in the style that all the charts share. */
export function plot(place, traces, layout) {
  const axis = ({ title, ...own }) => ({
    gridcolor: "#e8e8e8",
    zerolinecolor: "#bbb",
    exponentformat: "power",
    minexponent: 4,
    title: { standoff: 6, font: { size: 13 }, ...title },
    ...own,
  });
  place.style.height = `${layout.height ?? 300}px`;
  return Plotly.newPlot(place, traces, {
    font: { family: "system-ui, sans-serif", size: 13, color: "#222" },
    // Plotly draws a chart a second time if its labels outgrow the margin, so that starts wide.
    margin: { l: layout.left ?? 76, r: 16, t: 10, b: 52 },
    hovermode: "closest",
    hoverlabel: { bgcolor: "#fff", font: { color: "#222", size: 12 }, align: "left" },
    showlegend: false,
    // On a touch screen, dragging must scroll the page.
    dragmode: matchMedia("(pointer: fine)").matches ? "zoom" : false,
    // Only the left margin follows its labels. If two did, each could keep changing the other.
    xaxis: axis({ tickangle: 0, ...layout.xaxis }),
    yaxis: axis({ automargin: "left", ...layout.yaxis }),
  }, CONFIG);
}

/** Lay a view's chart out in `place`. Returns a function for each panel, which draws it. */
export function layOut(place, view) {
  for (const old of place.querySelectorAll(".plot")) Plotly.purge(old);
  const { axis, panels, allPanels, sharedLegend } = arrange(view);
  if (!panels.length) {
    place.replaceChildren(element("p", { class: "notice" }, "Choose at least one measure."));
    return [];
  }
  const { source } = view;
  const held = source.dims.filter((dim) => dim !== source.measure && !varies(view, dim));
  const setting = [source.setting, settingOf(held, panels[0].curves[0].rows[0])];
  const across = panels.length < 3 ? "few" : panels.length % 4 ? "three-across" : "";
  const grid = element("div", { class: `panels ${across}` });
  const drawings = panels.map((panel) => {
    const names = panel.measures.map((position) => source.measures[position].title);
    const label = `${valueTitle(view, panel)} of ${names.join(", ")}, against ${axis.title}`;
    const area = element("div", { class: "plot", role: "img", "aria-label": `Chart: ${label}` });
    const layout = layoutOf(view, axis, panel);
    area.style.height = `${layout.height}px`;
    const alone = names.length === 1 && axis !== source.measure;
    const legend = !sharedLegend && panel.curves.length > 1 ? legendOf(panel.curves) : "";
    const heading = alone ? element("p", {}, names[0]) : "";
    const [above, below] = [[heading, legend], overlapNotes(panel)].map((parts) =>
      element("div", {}, ...parts)
    );
    grid.append(element("div", { class: "panel" }, above, area, below));
    return () => plot(area, tracesOf(view, axis, panel), layout);
  });
  place.replaceChildren(
    element("p", { class: "small setting" }, setting.filter(Boolean).join(", ")),
    sharedLegend && panels[0].curves.length > 1 ? legendOf(panels[0].curves) : "",
    grid,
    element("p", { class: "small notes" }, notesOf(view, axis, panels, allPanels).join(" ")),
  );
  return drawings;
}

/** Whether a curve has too many points for a mark and a bar at each. It then gets a band. */
function isDense(axis, curve) {
  return axis.numbers && curve.rows.length > MOST_MARKS;
}

function lookOf({ number }) {
  const [colour, symbol, glyph, dash] = [DATA.palette, SYMBOLS, GLYPHS, DASHES]
    .map((list) => list[number % list.length]);
  return { colour, symbol, glyph, dash };
}

function legendOf(curves) {
  const keys = curves.map((curve) => {
    const { colour, glyph } = lookOf(curve);
    const mark = element("span", { style: `color: ${colour}`, "aria-hidden": true }, glyph);
    return element("li", {}, mark, curve.name);
  });
  return element("ul", { class: "legend" }, ...keys);
}

function overlapNotes(panel) {
  return panel.overlaps.map(({ curves, equal }) => {
    const all = curves.length === panel.curves.length && curves.length > 2;
    const which = all ? `all ${curves.length}` : curves.map((curve) => curve.name).join("; ");
    const how = equal ? "Curves that coincide exactly" : "Curves that coincide at this scale";
    return element("div", { class: "small overlap" }, `${how}: ${which}.`);
  });
}

function notesOf(view, axis, panels, allPanels) {
  const rows = panels.flatMap((panel) => panel.curves.flatMap((curve) => curve.rows));
  const values = statisticOf(view.source, view.statistic);
  const doubts = new Set(rows.flatMap((row) => doubtsOf(view, row)));
  const curves = Math.max(...panels.map((panel) => panel.allCurves));
  const lacking = rows.filter((row) => !Number.isFinite(values[row])).length;
  const offScale = panels.some(({ log, curves }) =>
    log && curves.some(({ rows }) => rows.some((row) => values[row] <= 0))
  );
  const interval = intervalOf(view);
  const shape = isDense(axis, panels[0].curves[0]) ? "Bands" : "Bars, where they outgrow the marks";
  return [
    interval && `${shape}: ${interval.name}.`,
    guideOf(view) && `Grey ${axis.numbers ? "dashes" : "ticks"}: ${view.source.guide}.`,
    ...[...doubts].map((flag) => `Hollow marks: ${flag.meaning}`),
    lacking && `${lacking} of ${rows.length} points have no finite value, and are not drawn.`,
    offScale && "A logarithmic axis cannot show values at or below 0.",
    view.xscale === "log" && axis.numbers?.some((x) => x <= 0) &&
    `A logarithmic axis cannot show ${axis.title} at or below 0.`,
    allPanels > panels.length &&
    `Only the first ${panels.length} of ${allPanels} panels are drawn.`,
    curves > MOST_CURVES && `Only the first ${MOST_CURVES} of ${curves} curves are drawn.`,
  ].filter(Boolean);
}

function valueTitle({ source, statistic }, panel) {
  const { unit } = source.measures[panel.measures[0]];
  return named(source.statistics, statistic).label +
    (unit && hasUnit(statistic) ? ` (${unit})` : "");
}

/** Numbers run along the bottom. Names run down the side, where they have room to be read. */
function layoutOf(view, axis, panel) {
  const title = (text) => ({ text: escaped(text) });
  const values = {
    title: title(valueTitle(view, panel) + (panel.log ? ", log scale" : "")),
    type: panel.log ? "log" : "linear",
    rangemode: !view.source.isScore || view.statistic === "count" ? "tozero" : "normal",
  };
  const { rows } = panel.curves[0];
  if (axis.numbers) {
    const log = view.xscale === "auto" ? axis.log : view.xscale === "log";
    const xaxis = {
      title: title(axis.title),
      nticks: 6,
      type: log ? "log" : "linear",
      zeroline: false,
    };
    const ticks = areFarApart(log ? axis.numbers.map(Math.log10) : axis.numbers)
      ? { tickvals: axis.numbers, ticktext: axis.texts.map(escaped) }
      : log && decadeTicks(axis.numbers);
    const heights = statisticOf(view.source, view.statistic);
    const shown = panel.curves.flatMap((curve) => curve.rows.map((row) => heights[row]));
    const yaxis = { ...values, ...(panel.log ? decadeTicks(shown) : null) };
    return { height: view.apart ? 250 : 300, xaxis: { ...xaxis, ...ticks }, yaxis };
  }
  const shortened = (text) => text.length > 24 ? `${text.slice(0, 23)}…` : text;
  const yaxis = {
    tickvals: [...rows.keys()],
    ticktext: rows.map((row) => escaped(shortened(axis.texts[positionOf(axis, row)]))),
    range: [rows.length - 0.5, -0.5],
    zeroline: false,
  };
  const height = 75 + rows.length * Math.min(18 + 7 * panel.curves.length, 80);
  const left = 18 + 7.5 * Math.max(...yaxis.ticktext.map((text) => text.length));
  return { height, left, xaxis: { ...values, nticks: 4 }, yaxis };
}

/** Whether each of these places on an axis has room for a label of its own. */
function areFarApart(places) {
  const sorted = [...places].sort((a, b) => a - b);
  const room = (sorted.at(-1) - sorted[0]) / 4;
  return sorted.slice(1).every((place, i) => place - sorted[i] > room);
}

/** Ticks for a logarithmic axis. Plotly's own add bare digits between the powers of ten. */
function decadeTicks(numbers) {
  const [low, high] = extent(numbers.filter((x) => x > 0).map(Math.log10));
  const tooLongToSpell = high - low >= 2.05 && (low < -4 || high > 4.5);
  if (high - low > 4 || tooLongToSpell) return { dtick: Math.ceil((high - low) / 4) };
  if (!(high - low > 0.7)) return { minorloglabels: "complete" };
  const powers = [0, 1, 2, 3, 4, 5].map((i) => Math.floor(low) + i);
  const factors = high - low >= 2.05 ? [1] : [1, 3];
  const tickvals = powers.flatMap((power) => factors.map((factor) => Number(`${factor}e${power}`)));
  const spelt = (x) => x < 1e-4 || x > 1e5 ? x.toExponential().replace("+", "") : String(x);
  return { tickvals, ticktext: tickvals.map(spelt) };
}

function tracesOf(view, axis, panel) {
  const values = statisticOf(view.source, view.statistic);
  const [interval, guide] = [intervalOf(view), guideOf(view)];
  const [along, across] = axis.numbers ? ["x", "y"] : ["y", "x"];
  return panel.curves.flatMap((curve, i) => {
    const { rows } = curve;
    const { colour, symbol, dash } = lookOf(curve);
    const offset = 0.7 * ((i + 0.5) / panel.curves.length - 0.5);
    const places = rows.map((row, j) => axis.numbers ? placeOf(axis, row) : j + offset);
    const trace = (valueAt, more) => ({
      type: "scatter",
      [along]: places,
      [across]: rows.map(valueAt).map((value) => Number.isFinite(value) ? value : null),
      hoverinfo: "skip",
      ...more,
    });
    // A curve that lies under others is drawn wider, so that it shows round their edges.
    const group = panel.overlaps.find(({ curves }) => curves.includes(curve))?.curves ?? [curve];
    const under = Math.min(group.length - 1 - group.indexOf(curve), 3);
    const dense = isDense(axis, curve);
    const main = trace((row) => values[row], {
      name: escaped(curve.name),
      mode: axis.numbers ? "lines+markers" : "markers",
      line: { color: colour, dash: under ? "solid" : dash, width: 1.6 + 2.2 * under },
      marker: {
        color: colour,
        maxdisplayed: dense ? 10 : 0,
        size: 7 + 4.5 * under,
        line: { width: 1, color: group.length > 1 ? "#fff" : colour },
        symbol: rows.map((row) => doubtsOf(view, row).length ? `${symbol}-open` : symbol),
      },
      hoverinfo: "text",
      hovertext: rows.map((row) => hoverOf(view, row, interval, guide)),
    });
    const traces = [main];
    if (interval && dense) {
      traces.unshift(bandOf(axis, rows, interval, colour));
    } else if (interval) {
      const array = rows.map((row) => interval.high(row) - values[row]);
      const arrayminus = rows.map((row) => values[row] - interval.low(row));
      main[`error_${across}`] = { array, arrayminus, color: colour, thickness: 1.2, width: 3 };
    }
    if (guide) {
      traces.push(trace((row) => guide[row], {
        name: view.source.guide,
        mode: axis.numbers ? "lines" : "markers",
        line: { color: GUIDE_COLOUR, dash: "5px,4px", width: 1.2 },
        marker: { symbol: "line-ns-open", color: GUIDE_COLOUR, size: 16 },
      }));
    }
    return traces;
  });
}

/** An outline round each stretch of rows that have an interval, so that a gap stays empty. */
function bandOf(axis, rows, { low, high }, colour) {
  const stretches = [[]];
  for (const row of rows) {
    if (Number.isFinite(high(row) - low(row))) stretches.at(-1).push(row);
    else stretches.push([]);
  }
  const outline = (out, back) =>
    stretches.flatMap((rows) => [...rows.map(out), ...rows.map(back).reverse(), null]);
  const place = (row) => placeOf(axis, row);
  const look = { mode: "none", fill: "toself", fillcolor: `${colour}33`, hoverinfo: "skip" };
  return { x: outline(place, place), y: outline(low, high), ...look };
}

function hoverOf(view, row, interval, guide) {
  const { source, statistic } = view;
  const dims = source.dims.filter((dim) => dim === source.measure || varies(view, dim));
  const ends = interval && [interval.low, interval.high].map((end) => end(row));
  const lines = [
    settingOf(dims, row),
    ...source.coordinates.map((column) => `${column.label} = ${valuesOf(column)[row]}`),
    `${named(source.statistics, statistic).label}: ${statisticOf(source, statistic)[row]}`,
    Number.isFinite(ends?.[0]) && `${interval.name}:`,
    Number.isFinite(ends?.[0]) && ends.map((end) => rounded(source, "mean", row, end)).join(" to "),
    Number.isFinite(guide?.[row]) && `${source.guide}: ${guide[row]}`,
    `replicates: ${statisticOf(source, "count")[row]}`,
    ...flagsOf(source, row).map((flag) => `flag: ${flag.label}`),
  ];
  return lines.filter(Boolean).map(escaped).join("<br>");
}
