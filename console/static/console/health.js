// Keeps the home page's charts up to date.
"use strict";

document.addEventListener("DOMContentLoaded", () => {
  const section = document.querySelector("[data-refreshed-from]");
  if (!section) return;
  const notice = section.previousElementSibling;

  const refresh = async () => {
    const options = { redirect: "error", signal: AbortSignal.timeout(10_000) };
    const html = await fetch(section.dataset.refreshedFrom, options)
      .then((response) => (response.ok ? response.text() : null))
      .catch(() => null);
    notice.hidden = html !== null;
    notice.toggleAttribute("data-lost", html === null);
    if (html === null) return;
    const focused = section.contains(document.activeElement) && document.activeElement.href;
    section.innerHTML = html;
    [...section.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
  };

  const repeat = () =>
    setTimeout(async () => {
      if (!document.hidden) await refresh();
      repeat();
    }, 5000);
  repeat();
});
