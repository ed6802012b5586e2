// Text only ever becomes text nodes here, never markup.
"use strict";

const byId = (id) => document.getElementById(id);
const lines = (text) => text.split("\n").filter((line) => line.trim());
const tasks = new Map();

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// From pairs of a text and its score.
function ranking(rows) {
  return element("table", ...rows.sort((a, b) => b[1] - a[1]).map(([text, score]) => {
    const bar = element("meter");
    bar.value = score;
    return element("tr", element("td", text), element("td", bar), element("td", score.toFixed(3)));
  }));
}

const labels = (scored) => ranking(scored.flat().map(({label, score}) => [label, score]));

function marked(text, spans) {
  const paragraph = element("p");
  let at = 0;
  for (const {start, end, entity_group, score} of spans) {
    const mark = element("mark", text.slice(Math.max(at, start), end));
    mark.dataset.label = entity_group ?? "";
    mark.title = score.toFixed(3);
    paragraph.append(text.slice(at, start), mark);
    at = end;
  }
  paragraph.append(text.slice(at));
  return paragraph;
}

// For each task: the titles of its boxes, the request that they make, and how to show the reply.
const forms = {
  "feature-extraction": {
    titles: ["Sentence", "Sentences to compare it with, one a line"],
    ask: (a, b) => ({inputs: {source_sentence: a, sentences: lines(b)}}),
    show: (scores, a, b) => ranking(lines(b).map((line, i) => [line, scores[i]])),
  },
  "text-ranking": {
    titles: ["Query", "Documents, one a line"],
    ask: (a, b) => ({query: a, texts: lines(b), return_text: true}),
    show: (ranked) => ranking(ranked.map(({text, score}) => [text, score])),
  },
  "text-classification": {titles: ["Text"], ask: (a) => ({inputs: a}), show: labels},
  "zero-shot-classification": {
    titles: ["Text", "Labels, one a line"],
    ask: (a, b) => ({inputs: a, parameters: {candidate_labels: lines(b)}}),
    show: labels,
  },
  "token-classification": {
    titles: ["Text"],
    ask: (a) => ({inputs: a, parameters: {offsets: "utf16"}}),
    show: (spans, a) => marked(a, spans),
  },
  "question-answering": {
    titles: ["Question", "Context"],
    ask: (a, b) => ({inputs: {question: a, context: b}, parameters: {offsets: "utf16"}}),
    show: (span, a, b) => marked(b, [span]),
  },
  "fill-mask": {
    titles: ["Text with the model's mask token, such as [MASK]"],
    ask: (a) => ({inputs: a}),
    show: (tokens) => ranking(tokens.flat().map(({sequence, score}) => [sequence, score])),
  },
  "image-classification": {titles: [], ask: () => byId("image").files[0], show: labels},
};

async function call(path, body) {
  const key = byId("key").value;
  const reply = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: key ? {authorization: `Bearer ${key}`} : {},
    body: body instanceof File ? body : JSON.stringify(body),
  });
  if (reply.status === 401) {
    byId("key").parentNode.hidden = false;
    throw new Error("Enter the server's API key, then press Run.");
  }
  const json = await reply.json();
  if (!reply.ok) throw new Error(json.error);
  return [json, reply.headers];
}

function showForm() {
  const {titles} = forms[tasks.get(byId("model").value)];
  ["first", "second"].forEach((id, i) => {
    byId(id).parentNode.hidden = !titles[i];
    byId(id).previousElementSibling.textContent = titles[i] ?? "";
  });
  byId("image").parentNode.hidden = titles.length > 0;
  for (const id of ["result", "note", "error"]) byId(id).replaceChildren();
}

async function listModels() {
  const [{models}] = await call("/status");
  for (const {alias, pipeline_task: task} of models.filter((m) => m.pipeline_task in forms)) {
    tasks.set(alias, task);
    byId("model").append(new Option(`${alias} (${task})`, alias));
  }
  if (tasks.size === 0) throw new Error("Only the API shows what these models give.");
  byId("model").parentNode.hidden = false;
  showForm();
}

async function run() {
  const alias = byId("model").value;
  const {ask, show} = forms[tasks.get(alias)];
  const texts = [byId("first").value, byId("second").value];
  const body = ask(...texts);
  if (!body) throw new Error("Choose an image.");
  const start = performance.now();
  const [reply, headers] = await call(`/models/${alias}`, body);
  const cut = headers.has("x-truncated-inputs") ? "; text past the model's limit was cut" : "";
  byId("note").textContent = `${Math.round(performance.now() - start)} ms${cut}`;
  byId("result").replaceChildren(show(reply, ...texts));
}

async function attempt(work) {
  for (const id of ["result", "note", "error"]) byId(id).replaceChildren();
  byId("run").disabled = byId("model").disabled = true;
  await work().catch((error) => byId("error").textContent = error.message);
  byId("run").disabled = byId("model").disabled = false;
}

byId("model").onchange = showForm;
byId("form").onsubmit = (event) => {
  event.preventDefault();
  attempt(tasks.size > 0 ? run : listModels);
};
attempt(listModels);
