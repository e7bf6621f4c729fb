// Crawled text only ever becomes text nodes: nothing here parses HTML.
const $ = (selector) => document.querySelector(selector);
const count = (n) => Math.round(n).toLocaleString("en");
const rate = (n) => (n < 10 ? n.toFixed(1) : count(n));
const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const listing = { search: "", sort: "predicted", order: "desc", page: 0 };
let latestListing = 0, hasCrawl = false, noticeTimer;

function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function duration(seconds) {
  const [unit, length] = [["days", 86400], ["h", 3600], ["min", 60]].find(([, n]) => seconds >= 2 * n) ?? ["s", 1];
  return `${(seconds / length).toFixed(length > 1 ? 1 : 0)} ${unit}`;
}

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const dim = (text) => make("p", { className: "dim" }, text);
const badge = (text) => make("span", { className: `badge ${text}` }, text);
const number = (...content) => make("td", { className: "number" }, ...content);

// A header that starts with "#" marks a column of numbers.
function table(header, rows) {
  const line = (tag, cells) => make("tr", {}, ...cells.map((cell, at) =>
    make(tag, { className: header[at][0] === "#" ? "number" : "", title: cell }, cell)));
  return make("table", {}, line("th", header.map((name) => name.replace("#", ""))), ...rows.map((row) => line("td", row)));
}

function notify(text) {
  Object.assign($("#notice"), { textContent: text, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => ($("#notice").hidden = true), 6000);
}

async function call(route, body) {
  const posting = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${route}`, body ? posting : {});
  const isJson = response.headers.get("Content-Type").includes("json");
  if (!response.ok) throw new Error(isJson ? (await response.json()).error : await response.text());
  return response.json();
}

const reporting = (action) => (event) => {
  event.preventDefault();
  action(event).catch((error) => notify(error.message));
};

function chart(figure, { start, step }, series, format) {
  const sums = Object.values(series)[0].map((_, at) => Object.values(series).reduce((sum, own) => sum + own[at], 0));
  const peak = Math.max(...sums, 1), width = Math.max(sums.length, 30), bars = [];
  sums.forEach((sum, at) => {
    let top = 100;
    for (const [name, own] of Object.entries(series).filter(([, own]) => own[at])) {
      const height = Math.max((100 * own[at]) / peak, 1);
      const label = shape("title", {}, `${clock(start + at * step)}, ${name}: ${format(own[at] / step)}`);
      bars.push(shape("rect", { class: `s${name}`, x: at, y: (top -= height), width: 0.85, height }, label));
    }
  });
  const times = sums.length ? [start, start + width * step].map((time) => make("span", {}, clock(time))) : ["\u00a0"];
  figure.replaceChildren(
    sums.length ? format(peak / step) : "Nothing fetched yet",
    shape("svg", { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none" }, ...bars),
    make("figcaption", {}, ...times));
}

function showState(state) {
  Object.assign($("#state"), { textContent: state, className: `badge ${state.toLowerCase()}` });
}

function showOverview({ name, status, advice, cluster, timeline }) {
  $("#name").textContent = name;
  showState(status.outcome[0].toUpperCase() + status.outcome.slice(1));
  patch($("#advice"), advice.map((text) => make("p", {}, text)));
  const figures = {
    Pages: count(status.pages), Waiting: count(status.waiting), Failed: count(status.failed),
    Sites: count(status.sites), Downloaded: size(status.bytes),
    "Pages/s": status.running ? rate(status.pages_per_second) : "–",
    "Time left": status.seconds_left === null ? "–" : duration(status.seconds_left),
  };
  $("#figures").replaceChildren(...Object.entries(figures).map(([label, value]) =>
    make("div", {}, make("dt", {}, label), make("dd", {}, value))));
  const tried = status.fetched + status.failed;
  Object.assign($("#progress"), { max: status.predicted || 1, value: tried });
  const outlook = status.complete ? `All ${count(tried)} URLs were tried` : `${count(tried)} of about ${count(status.predicted)} URLs tried`;
  $("#outlook").textContent = [outlook, ...(status.running ? status.troubles : status.left)].join("; ") + ".";
  chart($("#captures"), timeline, timeline.captures, rate);
  chart($("#bytes"), timeline, { bytes: timeline.bytes }, size);

  const workers = cluster.regions.flatMap(({ region, workers }) => workers.map((w) => [
    region, `${w.worker}${w.trouble && `: ${w.trouble}`}`, count(w.sites), rate(w.pages_per_second),
    duration(w.load), `${count(100 * w.cpu)}%`]));
  $("#workers").replaceChildren(workers.length
    ? table(["region", "worker", "#sites", "#pages/s", "#load", "#cpu"], workers) : dim("No worker is running."));
  const errors = [
    ...Object.entries(status.errors_by_cause).map(([cause, n]) =>
      [cause, count(n), status.errors.filter((e) => e.cause === cause).slice(0, 3).map((e) => e.site).join(", ")]),
    ...status.parked.map(({ host, detail }) => [`parked: ${detail}`, "", host])];
  $("#errors").replaceChildren(errors.length ? table(["cause", "#URLs", "mostly on"], errors) : dim("No errors."));
}

function siteRow(site) {
  const buttons = (site.hold ? ["resume"] : ["pause", "block"]).map((action) =>
    make("button", { value: site.site, name: action }, action[0].toUpperCase() + action.slice(1)));
  const optional = (text) => make("td", { className: "number optional" }, text);
  return make("tr", {},
    make("td", { title: site.site }, site.site), number(count(site.fetched)), number(count(site.waiting)),
    optional(count(site.failed)), optional(size(site.bytes)),
    number(count(site.predicted), make("progress", { max: site.predicted || 1, value: site.fetched + site.failed })),
    make("td", { className: "dim", title: site.waiting_for }, site.hold ? badge(site.hold) : site.waiting_for),
    number(...buttons));
}

// Only what differs is replaced, so that a button stays put between press and release.
function patch(parent, fresh) {
  while (parent.children.length > fresh.length) parent.lastChild.remove();
  fresh.forEach((node, at) => {
    const old = parent.children[at];
    if (!old) parent.append(node);
    else if (node.tagName === "TR") patch(old, [...node.children]);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
}

async function loadSites(changes = {}) {
  const mine = ++latestListing;
  const { sites, more } = await call(`sites?${new URLSearchParams(Object.assign(listing, changes))}`);
  if (mine !== latestListing) return;
  patch($("#sites tbody"), sites.length ? sites.map(siteRow)
    : [make("tr", {}, make("td", { colSpan: 8, className: "dim" }, "No site matches."))]);
  for (const button of document.querySelectorAll("[data-sort]")) {
    button.parentNode.ariaSort = button.dataset.sort === listing.sort ? `${listing.order}ending` : null;
  }
  $("#pager").hidden = !more && !listing.page;
  $("#page").textContent = `page ${listing.page + 1}`;
  $("#previous").disabled = !listing.page;
  $("#next").disabled = !more;
}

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
      make("h3", {}, "Last change"), diff ? make("pre", {}, ...lines) : dim("Its main text has not changed."));
  }
  $("#inspection").replaceChildren(...parts);
}

$("#legend").append(...["2xx", "3xx", "4xx", "5xx"].map((name) => make("span", { className: `s${name}` }, name)));
$("#search").oninput = reporting(async ({ target }) => {
  const search = target.value;
  await sleep(150);
  if (search === target.value) await loadSites({ search, page: 0 });
});
$("#previous").onclick = reporting(() => loadSites({ page: listing.page - 1 }));
$("#next").onclick = reporting(() => loadSites({ page: listing.page + 1 }));
$("#sites").onclick = reporting(async ({ target }) => {
  const { sort } = target.dataset;
  if (sort) {
    const ascends = sort === listing.sort ? listing.order === "desc" : sort === "site";
    await loadSites({ sort, order: ascends ? "asc" : "desc", page: 0 });
  } else if (target.name) {
    await call("site", { site: target.value, action: target.name });
    await loadSites();
  }
});
$("#add").onsubmit = reporting(async ({ target }) => {
  const { added } = await call("seeds", { urls: target.urls.value.trim().split(/,?\s+/) });
  const hint = added && $("#state").textContent !== "Running" ? " The next run of gossamer crawl fetches what is new." : "";
  notify(`Added ${count(added)} ${added === 1 ? "seed" : "seeds"}.${hint}`);
  target.reset();
});
$("#inspect").onsubmit = reporting(async ({ target }) =>
  showInspection(await call(`url?${new URLSearchParams({ url: target.url.value })}`)));

// A slow answer is asked for less often, so that a large crawl is not burdened.
async function repeat(action) {
  for (;;) {
    const began = performance.now();
    try {
      if (!document.hidden) await action();
    } catch (error) {
      showState("Offline");
      if (!(error instanceof TypeError)) notify(error.message);
    }
    await sleep(Math.max(1000, 10 * (performance.now() - began)));
  }
}

history.replaceState(null, "", location.pathname);  // the token is in a cookie by now
repeat(async () => {
  const overview = await call("overview"), isFirst = !hasCrawl;
  $("main").hidden = $("#add").hidden = !($("#empty").hidden = hasCrawl = Boolean(overview));
  if (!overview) return showState("Waiting");
  showOverview(overview);
  if (isFirst) await loadSites();
});
repeat(async () => hasCrawl && loadSites());
