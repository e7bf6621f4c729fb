// Explains one URL.
import { $, dim, make, table } from "./dom.js";
import { size } from "./format.js";
import { newestOnly, reporting } from "./requests.js";
import { go, view, watch } from "./view.js";

const ask = newestOnly("url");

function showInspection({ why, history, title, text, diff }) {
  const facts = {
    url: why.url, state: [why.state, why.reason && `(${why.reason})`].filter(Boolean).join(" "), detail: why.detail,
    title, "linked from": why.seed ? "a seed" : why.linked_from, "redirects to": why.redirects_to,
    depth: why.depth, score: why.score?.toPrecision(3), "next visit": why.next_visit, browser: why.render_detail, text,
    "did you mean": why.near_misses.map(({ url, state }) => `${url} (${state})`).join(", "),
  };
  const parts = [make("dl", {}, ...Object.entries(facts).filter(([, value]) => value || value === 0)
    .flatMap(([label, value]) => [make("dt", {}, label), make("dd", {}, value)]))];
  if (history.length) {
    const rows = history.reverse().map((v) => [v.time.slice(0, 19) + "Z", v.status, size(v.size), v.digest.slice(0, 12) + (v.revisit ? " (revisit)" : "")]);
    const lines = diff.split("\n").map((line) => make("div", { className: { "+": "added", "-": "removed" }[line[0]] ?? "" }, line));
    parts.push(make("h3", {}, "History"), make("div", { className: "scrolls" }, table(["time", "#status", "#size", "body"], rows)),
      make("h3", {}, "Last change"), diff ? make("pre", {}, ...lines) : dim("No change has been seen."));
  }
  $("#inspection").replaceChildren(...parts);
}

export const loadInspection = reporting(async () => {
  const { url } = view();
  $("#inspect").url.value = url;
  $("#inspection").replaceChildren();
  if (!url) return;
  await ask({ url }, showInspection);
  $("#inspector").scrollIntoView({ block: "nearest" });
});

watch(["url"], loadInspection);
$("#inspect").onsubmit = (event) => {
  event.preventDefault();
  const url = event.target.url.value;
  if (url === view().url) loadInspection();
  else go({ url });
};
