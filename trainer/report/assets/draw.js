const axis = {
  automargin: true, gridcolor: "#e9edf1", linecolor: "#9aa5b1", showline: true,
  ticks: "outside", tickcolor: "#9aa5b1", zeroline: false, title: { standoff: 8 },
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1f2933" },
    margin: { l: 56, r: 12, t: 28, b: 44 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest", xaxis: axis, yaxis: axis,
  },
};
const config = {
  responsive: true, displaylogo: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
};
const charts = [...document.querySelectorAll(".chart")];
Promise.all(charts.map((chart) => {
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  return Plotly.newPlot(chart, data, { ...layout, template }, config);
})).then(() => document.body.classList.add("drawn"));

// On paper the page has one width, whatever the window's, and nothing is folded away.
addEventListener("beforeprint", () => {
  document.body.classList.add("paper");
  for (const details of document.querySelectorAll("details")) details.open = true;
  for (const chart of charts) Plotly.relayout(chart, { width: chart.clientWidth });
});
addEventListener("afterprint", () => {
  document.body.classList.remove("paper");
  for (const chart of charts) Plotly.relayout(chart, { width: null, autosize: true });
});
