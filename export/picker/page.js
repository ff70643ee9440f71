const [picture, slider, number, list, status, undo, confirm] = [
  "picture", "frame", "number", "objects", "status", "undo", "confirm",
].map((id) => document.getElementById(id));
const LEAST_BOX = 6; // pixels of the screen; a shorter drag is a click
const source = await (await fetch("source")).json();
const earlier = [];
let objects = []; // each has a name, and a place as --object takes it
let chosen = -1;
let latest = 0; // the number of the newest request; an older one's answer is dropped
let pressed = null;

const frame = () => source.frames[slider.value];

function tell(text, isError = false) {
  status.textContent = text;
  status.className = isError ? "error" : "";
}

// Gives the answer, or null if it failed or another request has been made since.
async function ask(question, waiting) {
  const mine = ++latest;
  const body = JSON.stringify({ frame: frame(), objects: objects.map(({ name, place }) => `${name}=${place}`) });
  tell(waiting);
  try {
    const response = await fetch(question, { method: "POST", body });
    if (!response.ok) throw new Error(await response.text());
    const answer = await response.blob();
    return mine === latest ? answer : null;
  } catch (error) {
    if (mine === latest) tell(error instanceof TypeError ? "ocr-rt teach is no longer running." : error.message, true);
    return null;
  }
}

function show(address) {
  URL.revokeObjectURL(picture.src);
  picture.src = address;
}

function scrub() {
  number.value = frame();
  show(`frame/${frame()}`);
}

async function refresh() {
  slider.disabled = objects.length > 0;
  slider.title = objects.length ? "All objects are picked on one frame. Remove them to choose another." : "";
  undo.disabled = !earlier.length;
  confirm.disabled = !objects.length;
  if (!objects.length) scrub();
  const answer = await ask(objects.length ? "masks" : "look", "SAM is looking at this frame…");
  if (answer && objects.length) show(URL.createObjectURL(answer));
  if (answer) tell("Ready.");
}

function choose(index) {
  chosen = index;
  [...list.children].forEach((row, each) => row.classList.toggle("chosen", each === index));
}

function row(object, index) {
  const item = document.createElement("li");
  const name = Object.assign(document.createElement("input"), { value: object.name, ariaLabel: "Name" });
  const remove = Object.assign(document.createElement("button"), { textContent: "Remove" });
  name.onfocus = () => choose(index);
  name.oninput = () => (object.name = name.value);
  name.onchange = refresh;
  remove.onclick = () => change(objects.filter((each) => each !== object));
  item.append(name, remove);
  return item;
}

function change(next, index = next.length - 1, remembered = true) {
  if (remembered) earlier.push(objects);
  objects = next;
  list.replaceChildren(...objects.map(row));
  choose(index);
  refresh();
}

function pixel(event) {
  const box = picture.getBoundingClientRect();
  const along = (offset, shown, size) => Math.max(0, Math.min(size - 1, Math.floor((offset / shown) * size)));
  return [along(event.clientX - box.x, box.width, source.width), along(event.clientY - box.y, box.height, source.height)];
}

picture.oncontextmenu = (event) => event.preventDefault();
picture.onpointerdown = (event) => {
  pressed = event;
  picture.setPointerCapture(event.pointerId);
};
picture.onpointerup = (event) => {
  const sign = event.button === 2 ? "-" : event.shiftKey ? "+" : "";
  if (!pressed || (sign && chosen < 0)) return;
  const dragged = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > LEAST_BOX;
  if (sign) {
    change(objects.with(chosen, { ...objects[chosen], place: objects[chosen].place + sign + pixel(event) }), chosen);
  } else {
    let count = objects.length + 1;
    while (objects.some(({ name }) => name === `object ${count}`)) count++;
    change([...objects, { name: `object ${count}`, place: String(dragged ? [pixel(pressed), pixel(event)] : pixel(event)) }]);
    list.lastChild.firstChild.select();
  }
  pressed = null;
};
slider.oninput = scrub;
slider.onchange = refresh;
undo.onclick = () => {
  const before = earlier.pop();
  change(before, before.length - 1, false);
};
confirm.onclick = async () => {
  if (!(await ask("confirm", "Checking…"))) return;
  document.body.inert = true;
  tell("Done. Teaching goes on in the terminal, and you can close this page.");
};

document.body.style.setProperty("--aspect", source.width / source.height);
slider.max = source.frames.length - 1;
slider.value = source.frames.indexOf(source.first);
refresh();
