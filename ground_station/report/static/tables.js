// A table's heading sorts it. Cells with no value go last either way.

function makeSortable(table) {
  const headings = [...table.tHead.rows[0].cells];
  const words = new Intl.Collator("en", { numeric: true });
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const text = (row) => row.cells[column].textContent.trim();
      const figure = (row) => parseFloat((row.cells[column].dataset.sort ?? text(row)).replace("−", "-").replace(/[,<>]/g, ""));
      const order = heading.classList.contains("name")
        ? (a, b) => sign * words.compare(text(a), text(b))
        : (a, b) => Number.isNaN(figure(a)) - Number.isNaN(figure(b)) || sign * (figure(a) - figure(b)) || 0;
      table.tBodies[0].append(...[...table.tBodies[0].rows].sort(order));
    });
  });
}
