// Small helpers for the document.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function download(name, type, text) {
  element("a", { download: name, href: URL.createObjectURL(new Blob([text], { type })) }).click();
}

/** Whether a key is the browser's, or is being typed into a control. */
export const isNoShortcut = (event) =>
  event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select");

export const whenResized = (box, action) => new ResizeObserver(action).observe(box);
