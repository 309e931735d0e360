"""Pages in Chromium, on phones and on a desktop."""

from pathlib import Path

import pytest

WINDOWS = {
    "desktop": {"width": 1280, "height": 720},
    "tablet": {"width": 800, "height": 600},
    "phone": {"width": 390, "height": 664},
    "narrow": {"width": 320, "height": 568},
    "sideways": {"width": 667, "height": 331},
}
MARKUP = "</script><img src=x onerror=document.title='markup'>"

# The texts that stick out of the window or their own cell, or that a box around them cuts short.
CUT_TEXTS = """() => {
  const cut = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode, range = document.createRange();
    if (!text.data.trim() || !text.parentElement.checkVisibility()) continue;
    range.selectNode(text);
    const {left, right, width} = range.getBoundingClientRect();
    for (let box = text.parentElement; box && width; box = box.parentElement) {
      const clips = getComputedStyle(box).overflowX !== "visible";
      const holds = clips || box.matches("html, td, th, .card, .score");
      const edges = box.getBoundingClientRect();
      if (holds && (left < edges.left - 1 || right > edges.right + 1)) cut.push(text.data);
    }
  }
  return cut;
}"""

# The lowest contrast of any text with the colour behind it, as WCAG defines it.
LOWEST_CONTRAST = """() => {
  const channels = colour => colour.match(/[\\d.]+/g).map(Number);
  const linear = c => c <= 10.3 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4;
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  let lowest = Infinity;
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const element = texts.currentNode.parentElement;
    if (!texts.currentNode.data.trim() || !element.checkVisibility()) continue;
    let behind, opacity = 1;
    for (let box = element; box; box = box.parentElement) {
      const style = getComputedStyle(box), colour = channels(style.backgroundColor);
      if (colour[3] !== 0) behind ??= colour;
      opacity *= style.opacity;
    }
    const ink = channels(getComputedStyle(element).color)
      .map((c, n) => opacity * c + (1 - opacity) * behind[n]);
    lowest = Math.min(lowest, Math.max(light(ink) / light(behind), light(behind) / light(ink)));
  }
  return lowest;
}"""


def windows(*names):
    """Runs a test in these, and not on the usual phone."""
    return pytest.mark.parametrize("page", names, indirect=True)


def in_each_window(page):
    for size in WINDOWS.values():
        page.set_viewport_size(size)
        yield


def visit(page, html, address="", file="page.html"):
    Path(file).write_text(html, encoding="utf-8")
    page.goto(Path(file).resolve().as_uri() + address)


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def assert_legible(page):
    cut = page.evaluate(CUT_TEXTS)
    assert not cut, cut
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
