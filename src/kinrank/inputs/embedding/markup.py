"""Takes HTML out of text, and leaves other words in angle brackets, such as `<USB-C>`."""

import html
import re

# Those of HTML, past and present, and the usual ones of inline SVG.
_ELEMENTS = (
    "a|abbr|acronym|address|applet|area|article|aside|audio|b|base|basefont|bdi|bdo|big|blink"
    "|blockquote|body|br|button|canvas|caption|center|cite|code|col|colgroup|data|datalist|dd|del"
    "|details|dfn|dialog|dir|div|dl|dt|em|embed|fieldset|figcaption|figure|font|footer|form|frame"
    "|frameset|h[1-6]|head|header|hgroup|hr|html|i|iframe|img|input|ins|kbd|label|legend|li|link"
    "|main|map|mark|marquee|math|menu|meta|meter|nav|nobr|noframes|noscript|object|ol|optgroup"
    "|option|output|p|param|picture|pre|progress|q|rp|rt|ruby|s|samp|script|search|section|select"
    "|slot|small|source|span|strike|strong|style|sub|summary|sup|table|tbody|td|template|textarea"
    "|tfoot|th|thead|time|title|tr|track|tt|u|ul|var|video|wbr"
    "|svg|circle|defs|ellipse|g|line|path|polygon|polyline|rect|use"
)
# Word's own elements, such as <o:p>, come along with text that is pasted from it.
_TAG = re.compile(rf"</?(?:{_ELEMENTS}|(?:[ovwm]|st1):\w+)(?:[\s/][^<>]*)?>", re.IGNORECASE)
# The search for an end stops at the next start, so that its time is linear.
_CODE = re.compile(
    r"<(style|script)(?:\s[^<>]*)?>(?:(?!<\1).)*?</\1\s*>", re.IGNORECASE | re.DOTALL
)


def without_html(text: str) -> str:
    return html.unescape(_TAG.sub(" ", _CODE.sub(" ", text)))
