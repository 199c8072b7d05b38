const dialog = document.querySelector("dialog");
document.addEventListener("click", ({ target }) => {
  const why = document.getElementById(target.closest("[data-why]")?.dataset.why);
  if (why) {
    dialog.replaceChildren(why.content.cloneNode(true));
    dialog.showModal();
  } else if (target === dialog) {
    dialog.close();
  }
});
