addEventListener("keydown", (event) => {
  // A key that is held down would answer the next run unseen.
  if (event.repeat || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  const input = event.target.closest("input, textarea, select");
  if (!input) {
    const marked = [...document.querySelectorAll("[aria-keyshortcuts]")];
    const control = marked.find((one) => one.getAttribute("aria-keyshortcuts") === event.key.toLowerCase());
    if (control) event.preventDefault();
    control?.click();
  } else if (input.form.id === "review" && (event.key === "Escape" || (event.key === "Enter" && input.tagName === "INPUT"))) {
    input.blur();
  }
});

// The second half of a double click may land on the next run.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest(".verdicts")) event.preventDefault();
});
