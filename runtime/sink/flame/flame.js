"use strict";
// Names reach this script only through the document, never as code.
const [search, details, matched] = ["search", "details", "matched"].map((id) => document.getElementById(id));
const frames = new Map([...document.getElementById("frames").children].map((node) => [node, {
  node,
  name: node.querySelector("text").textContent,
  start: Number(node.dataset.start),
  weight: Number(node.dataset.weight),
  depth: Number(node.dataset.depth),
}]));
const [root] = frames.values();
const holds = (outer, inner) =>
  outer.depth <= inner.depth && outer.start <= inner.start && inner.start < outer.start + outer.weight;

function zoom(focus) {
  for (const frame of frames.values()) {
    const inner = holds(focus, frame);
    const outer = !inner && holds(frame, focus);
    frame.node.classList.toggle("hidden", !inner && !outer);
    frame.node.classList.toggle("outer", outer);
    frame.node.setAttribute("x", inner ? `${100 * (frame.start - focus.start) / focus.weight}%` : "0");
    frame.node.setAttribute("width", inner ? `${100 * frame.weight / focus.weight}%` : "100%");
  }
}

function matcher(text) {
  try {
    const pattern = new RegExp(text);
    return (name) => pattern.test(name) || name.includes(text);
  } catch {
    return (name) => name.includes(text);
  }
}

function find(text) {
  const matches = matcher(text);
  let weight = 0;
  let counted = null; // a match within a match counts once; a frame's descendants follow it
  for (const frame of frames.values()) {
    const found = text !== "" && frame !== root && matches(frame.name);
    frame.node.classList.toggle("found", found);
    if (found && !(counted && holds(counted, frame))) {
      counted = frame;
      weight += frame.weight;
    }
  }
  matched.textContent = text === "" ? "" : `Matched: ${(100 * weight / (root.weight || 1)).toFixed(1)}%`;
}

function onFrame(type, act) {
  document.addEventListener(type, (event) => {
    const frame = frames.get(event.target.closest("svg"));
    if (frame) act(frame);
  });
}

onFrame("click", zoom);
onFrame("mouseover", (frame) => { details.textContent = frame.node.querySelector("title").textContent; });
search.addEventListener("input", () => find(search.value));
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    search.value = "";
    find("");
    zoom(root);
  } else if (event.key === "f" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    search.focus();
  }
});
