// The message box: sending, stopping, drafts and pasted images.
import { act } from "./actions.js";
import { closeMenu, pressInMenu, updateMenu } from "./completion.js";
import { byId, complain } from "./dom.js";
import { post } from "./server.js";
import { resetScroll } from "./transcript.js";

const KEPT_DRAFT = 500_000;

const input = byId("input", HTMLTextAreaElement);
const shelf = byId("images", HTMLElement);
/** @type {Map<Element, { name: string, data: string }>} */
const images = new Map();
let draftKey = "";

input.addEventListener("input", () => {
  changed();
  // So that its model and permissions show before anything is sent. If it fails, the stream says why.
  if (document.body.dataset.dormant === "true") post("open", {}).catch(() => {});
  updateMenu();
});
input.addEventListener("keydown", (event) => {
  // Safari ends a composition before the keydown that confirms it, and marks that only with this code.
  if (event.isComposing || event.keyCode === 229 || pressInMenu(event)) return;
  if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    send(event.altKey);
  } else if (event.key === "Escape") {
    act("stop", {});
  }
});
input.addEventListener("paste", (event) => attach(event, event.clipboardData));
// Anywhere in the chat: beside the box, a browser would open the file instead.
document.addEventListener("dragover", (event) => {
  if (input.offsetParent && event.dataTransfer?.types.includes("Files")) event.preventDefault();
});
document.addEventListener("drop", (event) => {
  if (input.offsetParent) attach(event, event.dataTransfer);
});
byId("composer", HTMLFormElement).addEventListener("submit", (event) => {
  send(event.submitter?.id === "queue");
  input.focus();
});

/**
 * Each session keeps its own unsent text, through a reload too.
 * @param {string} key
 * @param {boolean} isSame Whether this is the last session under a new key.
 */
export function useDraftOf(key, isSame) {
  if (key === draftKey) return;
  if (isSame) sessionStorage.removeItem(draftKey);
  else input.value = sessionStorage.getItem(key) ?? (draftKey ? "" : input.value);
  draftKey = key;
  changed();
}

/** @param {string} text Goes in front of what has been typed. */
export function draft(text) {
  input.value = input.value ? `${text}\n${input.value}` : text;
  changed();
}

function changed() {
  input.style.height = "";
  if (input.value) input.style.height = `${input.scrollHeight}px`;
  // Storage holds about five million characters, and throws past that.
  if (input.value.length <= KEPT_DRAFT) sessionStorage.setItem(draftKey, input.value);
  else sessionStorage.removeItem(draftKey);
}

/** @param {boolean} queue Whether it waits for the running turn to end. */
async function send(queue) {
  const isCommand = /^\/(\d[\d_:-]*)?[a-z][\w:-]*(\s|$)/i.test(input.value);
  const [text, sent] = [input.value, new Map(isCommand ? [] : images)];
  if (!text.trim()) {
    if (images.size) complain("Say something about the image too.");
    return;
  }
  input.value = "";
  changed();
  closeMenu();
  resetScroll(true);
  for (const preview of sent.keys()) removeImage(preview);
  if (await act("send", { text, queue, images: [...sent.values()] })) return;
  draft(text);
  for (const [preview, image] of sent) images.set(shelf.appendChild(preview), image);
}

/** @param {Element} preview */
function removeImage(preview) {
  images.delete(preview);
  preview.remove();
}

/**
 * @param {Event} event
 * @param {DataTransfer | null} transfer
 */
function attach(event, transfer) {
  // A spreadsheet's cells come as text and as a picture of it.
  if (
    event.type === "paste" &&
    transfer?.types.includes("text/plain") &&
    transfer.types.includes("text/html")
  )
    return;
  for (const file of [...(transfer?.files ?? [])].filter(({ type }) => type.startsWith("image/"))) {
    event.preventDefault();
    const reader = new FileReader();
    reader.onerror = () => complain(`${file.name} cannot be read.`);
    reader.onload = () => {
      const src = String(reader.result);
      const preview = Object.assign(document.createElement("button"), { type: "button", title: "Remove" });
      preview.append(Object.assign(new Image(), { src, alt: `Remove ${file.name}` }));
      preview.onclick = () => removeImage(preview);
      images.set(shelf.appendChild(preview), { name: file.name, data: src.slice(src.indexOf(",") + 1) });
    };
    reader.readAsDataURL(file);
  }
}
