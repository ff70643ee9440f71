// Everything on the page is drawn from `picks` and `answer`, by `render`.

const [picture, tags, box, slider, number, list, status, undo, confirm, rowTemplate] = [
  "picture", "tags", "box", "frame", "number", "objects", "status", "undo", "confirm", "row",
].map((id) => document.getElementById(id));
const SLIP = 8; // pixels of the screen; a drag that is narrower or lower is a click
const DOUBLE_CLICK = 500; // ms
const POLL = 300; // ms
const source = await askForSource();
const STORAGE_KEY = location.pathname + (source.round || ""); // it has this run's token

// An object has a name, and a place as --object takes it. `earlier` has the picks before each step.
let { picks, earlier } = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? {
  picks: { frame: source.first, objects: [], chosen: -1 },
  earlier: [],
};
let answer = {}; // the server's latest: the `question` that it was to; and a `picture` with `corners`, or an `error`
let asked = null; // the latest question
let ending = ""; // said while the picks are being confirmed, and after
let renaming = -1; // the row whose typing is one step
let pressed = null;
let lastClick = null;

// The picks

function question() {
  return JSON.stringify([picks.frame, picks.objects.map(({ place }) => place)]);
}

function nameFault(index) {
  const names = picks.objects.map(({ name }) => name.trim().toLowerCase());
  if (!names[index]) return "Give it a name.";
  return names.some((name, other) => other !== index && name === names[index]) ? "Another object has this name." : "";
}

function set(changes) {
  picks = { ...picks, ...changes };
  localStorage.setItem(STORAGE_KEY, JSON.stringify({ picks, earlier }));
  render();
  if (question() !== asked) askForPicture();
}

function step(changes) {
  earlier.push(picks);
  renaming = -1;
  set(changes);
}

function withObject(index, changes) {
  return picks.objects.with(index, { ...picks.objects[index], ...changes });
}

function unusedName() {
  const isUnused = (wanted) => picks.objects.every(({ name }) => name !== wanted);
  let count = picks.objects.length + 1;
  while (!isUnused(`object ${count}`)) count++;
  return source.wanted.find(isUnused) ?? `object ${count}`;
}

function addObject(place) {
  step({ objects: [...picks.objects, { name: unusedName(), place }], chosen: picks.objects.length });
  const field = list.lastElementChild.querySelector("input");
  field.focus();
  field.select();
}

function addPart(sign, place) {
  step({ objects: withObject(picks.chosen, { place: picks.objects[picks.chosen].place + sign + place }) });
}

function rename(index, name) {
  if (renaming !== index) earlier.push(picks);
  renaming = index;
  set({ objects: withObject(index, { name }) });
}

function remove(index) {
  const objects = picks.objects.toSpliced(index, 1);
  const chosen = picks.chosen > index ? picks.chosen - 1 : Math.min(picks.chosen, objects.length - 1);
  step({ objects, chosen });
}

// The server

async function askForSource() {
  return (await fetch("source")).json();
}

async function openNextRound() {
  while ((await askForSource()).round === source.round) await new Promise((wake) => setTimeout(wake, POLL));
  location.reload();
}

async function post(path) {
  const objects = picks.objects.map(({ name, place }, index) => `${nameFault(index) ? `row ${index + 1}` : name}=${place}`);
  let response;
  try {
    const body = JSON.stringify({ frame: picks.frame, objects, round: source.round });
    response = await fetch(path, { method: "POST", body });
  } catch {
    throw new Error("ocr-rt teach is no longer running.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function askForPicture() {
  const mine = { question: (asked = question()) };
  try {
    if (picks.objects.length) {
      const response = await post("masks");
      mine.corners = JSON.parse(response.headers.get("Corners"));
      mine.picture = await response.blob();
    } else {
      await post("look");
    }
  } catch (error) {
    mine.error = error.message;
  }
  if (mine.question !== question()) return;
  URL.revokeObjectURL(answer.address);
  answer = { ...mine, frame: picks.frame, address: mine.picture && URL.createObjectURL(mine.picture) };
  render();
}

async function confirmPicks() {
  ending = "Checking…";
  render();
  try {
    const hasMore = await (await post("confirm")).text();
    ending = hasMore ? "Opening the next view…" : "Done. Teaching goes on in the terminal, and you can close this page.";
    localStorage.removeItem(STORAGE_KEY);
    if (hasMore) openNextRound();
  } catch (error) {
    ending = "";
    answer = { ...answer, error: error.message };
  }
  render();
}

// The page

function colour(index) {
  return `rgb(${source.colours[index % source.colours.length]})`;
}

function newRow(index) {
  const row = rowTemplate.content.firstElementChild.cloneNode(true);
  const field = row.querySelector("input");
  row.querySelector(".swatch").style.background = colour(index);
  field.onfocus = () => set({ chosen: index });
  field.oninput = () => rename(index, field.value);
  field.onblur = () => (renaming = -1);
  row.querySelector("button").onclick = () => remove(index);
  return row;
}

function renderRows() {
  while (list.children.length > picks.objects.length) list.lastElementChild.remove();
  picks.objects.forEach(({ name }, index) => {
    const row = list.children[index] ?? list.appendChild(newRow(index));
    const field = row.querySelector("input");
    if (field.value !== name) field.value = name;
    field.ariaInvalid = String(Boolean(nameFault(index)));
    row.querySelector("small").textContent = nameFault(index);
    row.classList.toggle("chosen", index === picks.chosen);
  });
}

function tag([x, y], index) {
  const element = document.createElement("span");
  element.textContent = picks.objects[index].name;
  Object.assign(element.style, { left: `${100 * x}%`, top: `max(${100 * y}%, 1.5em)`, color: colour(index) });
  return element;
}

function render() {
  const isCurrent = answer.question === question();
  const hasObjects = picks.objects.length > 0;
  const address = (hasObjects && answer.frame === picks.frame && answer.address) || `frame/${picks.frame}`;
  if (picture.getAttribute("src") !== address) picture.src = address;
  picture.classList.toggle("waiting", hasObjects && !isCurrent);
  tags.replaceChildren(...((isCurrent && answer.corners) || []).map(tag));
  renderRows();

  for (const control of [slider, number]) {
    control.value = picks.frame;
    control.disabled = hasObjects;
    control.title = hasObjects ? "All objects are picked on one frame. Remove them to choose another." : "";
  }
  const error = isCurrent && answer.error;
  const ready = picks.objects.length < source.mostObjects ? "Ready." : "Ready. No more objects can be added.";
  status.textContent = ending || error || (isCurrent ? ready : "SAM is looking at this frame…");
  status.classList.toggle("error", Boolean(error));
  undo.disabled = !earlier.length;
  confirm.disabled = !(isCurrent && answer.address) || picks.objects.some((_, index) => nameFault(index));
  document.body.inert = Boolean(ending);
}

// The pointer

function pixel(event) {
  const shown = picture.getBoundingClientRect();
  const along = (share, size) => Math.max(0, Math.min(size - 1, Math.floor(share * size)));
  return [
    along((event.clientX - shown.x) / shown.width, source.width),
    along((event.clientY - shown.y) / shown.height, source.height),
  ];
}

function isBox(from, to) {
  const [[x0, y0], [x1, y1]] = [pixel(from), pixel(to)];
  const least = (SLIP * source.width) / picture.clientWidth;
  return Math.min(Math.abs(x1 - x0), Math.abs(y1 - y0)) >= least;
}

function repeatsLastClick(event) {
  if (lastClick?.button !== event.button || lastClick.shiftKey !== event.shiftKey) return false;
  const distance = Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY);
  return distance < SLIP && event.timeStamp - lastClick.timeStamp < DOUBLE_CLICK;
}

picture.oncontextmenu = (event) => event.preventDefault();
picture.onmousedown = (event) => event.preventDefault(); // a name that is being typed keeps the keyboard
picture.onpointerdown = (event) => {
  pressed = event.button === 1 ? null : event;
  picture.setPointerCapture(event.pointerId);
};
picture.onpointermove = (event) => {
  box.hidden = !(pressed && isBox(pressed, event));
  if (box.hidden) return;
  const [[x0, y0], [x1, y1]] = [pixel(pressed), pixel(event)];
  box.style.left = `${(100 * Math.min(x0, x1)) / source.width}%`;
  box.style.top = `${(100 * Math.min(y0, y1)) / source.height}%`;
  box.style.width = `${(100 * Math.abs(x1 - x0)) / source.width}%`;
  box.style.height = `${(100 * Math.abs(y1 - y0)) / source.height}%`;
};
picture.onpointercancel = () => {
  pressed = null;
  box.hidden = true;
};
picture.onpointerup = (event) => {
  const from = pressed;
  picture.onpointercancel();
  if (!from) return;
  const isDrag = isBox(from, event);
  if (!isDrag && repeatsLastClick(from)) return;
  lastClick = isDrag ? null : from;
  const place = String(isDrag ? [pixel(from), pixel(event)] : pixel(from));
  const sign = from.button === 2 ? "-" : from.shiftKey ? "+" : "";
  if (sign && picks.chosen >= 0) addPart(sign, place);
  if (!sign && picks.objects.length < source.mostObjects) addObject(place);
};

// The controls

slider.oninput = () => {
  const wanted = (number.value = slider.valueAsNumber);
  picture.src = `frame/${source.previews.findLast((frame) => frame <= wanted)}`; // any other takes a while to decode
};
slider.onchange = () => set({ frame: slider.valueAsNumber });
number.onchange = () => set({ frame: Math.max(0, Math.min(source.frames - 1, Math.round(number.valueAsNumber) || 0)) });
undo.onclick = () => {
  renaming = -1;
  lastClick = null;
  set(earlier.pop());
};
confirm.onclick = confirmPicks;
addEventListener("pagehide", () => navigator.sendBeacon("left"));
addEventListener("pageshow", (event) => event.persisted && location.reload());

if (source.round) {
  document.querySelector("h1").textContent = `Now in the camera ${source.camera}`;
  document.getElementById("wanted").textContent =
    `Pick ${source.wanted.join(", ")}, under those names. Leave any that this frame does not show to the next page.`;
}
document.body.style.setProperty("--aspect", source.width / source.height);
slider.max = number.max = source.frames - 1;
set({});
