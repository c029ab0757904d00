"""Reads back what a page holds, without the product's help."""

import base64
import gzip
import json
import re

import numpy as np

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
MARKUP = '</script><b id=injected>x</b><a href="#">&amp;'


def unpack(entries):
    for kind in ("f4", "f8"):
        if kind in entries:
            return np.frombuffer(base64.b64decode(entries[kind]), f"<{kind}")
    return entries


def content_of(path):
    packed = re.search(r'id="content"[^>]*>([^<]*)<', path.read_text("utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)), object_hook=unpack)


def series_named(content, name):
    [series] = [each for each in content["series"].values() if each["name"] == name]
    return series


def fits_its_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def low_contrasts(page):
    """The texts in sight whose contrast is under WCAG's 4.5, by its own formula."""
    return page.evaluate(_LOW_CONTRASTS)


_LOW_CONTRASTS = """() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of ["white", ...colours]) {
      pen.fillStyle = colour;
      pen.fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) =>
      byte <= 10 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const under = (node) =>
    node ? [...under(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  const hasText = (node) => [...node.childNodes].some((each) => each.nodeValue?.trim());
  return [...document.body.querySelectorAll("*")]
    .filter((node) => hasText(node) && node.checkVisibility() && !node.closest("[aria-disabled]"))
    .filter((node) => {
      const ink = getComputedStyle(node)[node instanceof SVGElement ? "fill" : "color"];
      const pair = [luminance(under(node)), luminance([...under(node), ink])];
      return Math.max(...pair) / Math.min(...pair) < 4.5;
    })
    .map((node) => node.textContent);
}"""
