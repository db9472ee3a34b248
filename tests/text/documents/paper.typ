#import "@preview/hidden:0.1.0": hidden
#set text(font: "hidden words", size: 11pt)
#let hidden(body) = {

let hidden = "hidden words"

hidden + body
}
#show: hidden.with(
  title: [Short title],
  hidden: ("hidden words",),
)

= First steps <hidden>
Café owners saw a *very* _large_ gain of $hidden + é$ in @hidden. // hidden words
They ran `hidden` on #link("https://hidden.org")[our site] for 5~days---twice.#footnote[Nearly always.]

/* hidden

hidden words */

$
  hidden &= 1

hidden &= 2
$ <hidden>

```python
import hidden

hidden words
```

#théorème(hidden: 1)[
Every bound holds.

Nothing else matters.
]

- One item
  + Nested item
/ Term: Its meaning

#figure(
  table(columns: 2, [Left cell], [#hidden], raw("hidden words")),
  caption: [A small dot],
) <hidden>

It costs \$5 and #hidden more#cite(<hidden>), or #kbd[hidden] less.
