/* The style sheet of a session's page. Colours are named once, in the first two rules. */
#include "observe/html.h"

const char *const mr_html_style[] = {
    ":root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --well: #f4f6f9;"
    "  --line: #dde2e9; --ink: #1b2330; --faint: #5b6676; --accent: #2458c5; --good: #17703a;"
    "  --bad: #bb2530; --wait: #8f5a00; --mono: 13px/1.55 ui-monospace, Menlo, monospace }",
    "@media (prefers-color-scheme: dark) { :root { --page: #0f131a; --card: #171d27;"
    "  --well: #11161e; --line: #2b3442; --ink: #e3e8ef; --faint: #97a3b4; --accent: #82aeff;"
    "  --good: #62cf8a; --bad: #ff8a8f; --wait: #e8b658 } }",

    /* A class for each state sets the tone, and the rules below use it. */
    "* { box-sizing: border-box; min-width: 0 }",
    ".plain { --tone: var(--faint) }",
    ".good { --tone: var(--good) }",
    ".bad { --tone: var(--bad) }",
    ".waiting { --tone: var(--wait) }",
    ".accent { --tone: var(--accent) }",
    ".tint { background: color-mix(in srgb, var(--tone) 11%, transparent) }",

    /* The page */
    "body { max-width: 60rem; margin: 0 auto; padding: 2rem 1rem; background: var(--page);"
    "  color: var(--ink); font: 15px/1.55 system-ui, sans-serif; overflow-wrap: anywhere }",
    "h1 { margin: 0; font-size: 1.75rem; line-height: 1.25; letter-spacing: -.02em }",
    "h2 { margin: 0; font-size: 1rem }",
    "h3, dt { margin: 0; color: var(--faint); font-size: .72rem; font-weight: 600;"
    "  letter-spacing: .06em; text-transform: uppercase }",
    "p, dl, dd, pre { margin: 0 }",
    "a { color: inherit; text-decoration: none }",
    "a:hover { text-decoration: underline }",
    "small, footer { color: var(--faint); font-size: .82rem }",
    "pre, code { font: var(--mono); white-space: pre-wrap }",
    "summary { cursor: pointer }",
    "body, main, .turn, .stack { display: flex; flex-direction: column; gap: .8rem }",
    "body, main { gap: 1.25rem }",
    ".totals { display: flex; flex-wrap: wrap; gap: .6rem }",
    ".totals div { flex: auto }",
    ".totals div, .turn { border: 1px solid var(--line); border-radius: 12px;"
    "  background: var(--card); padding: .7rem 1rem }",
    ".totals dd { font-size: 1.25rem; font-weight: 600 }",
    ".turn { padding: 1.1rem 1.25rem }",

    /* The conversation */
    ".row { display: flex; align-items: baseline; gap: .6rem }",
    ".row > * { flex: none }",
    ".row > .grow { flex: 1 }",
    ".badge { max-width: 40%; padding: .05rem .55rem; border-radius: 1rem; color: var(--tone);"
    "  font-size: .75rem; font-weight: 600 }",
    ".text { white-space: pre-wrap; unicode-bidi: plaintext }",
    ".text, pre { max-height: 40rem; overflow: auto }",
    ".note { padding: .6rem .9rem; border-left: 3px solid var(--tone); border-radius: 6px }",
    ".thought { color: var(--faint) }",
    ".cut { color: var(--wait); font-size: .82rem }",
    ".tool { border: 1px solid var(--line); border-radius: 8px }",
    ".tool > * { padding: .5rem .8rem }",
    ".tool > summary::before { content: '▸'; color: var(--faint) }",
    ".tool[open] > summary::before { content: '▾' }",
    ".tool > .stack { border-top: 1px solid var(--line); gap: .4rem }",
    "pre { padding: .5rem .7rem; border-radius: 6px; background: var(--well) }",
    "pre b { color: var(--faint); font-weight: 400 }",
    ".patch { padding: .4rem 0 }",
    ".patch > * { display: block; padding: 0 .7rem; text-decoration: none }",
    ".patch ins, .patch del { color: var(--tone) }",

    /* The timeline */
    ".timeline { display: grid; grid-template-columns: minmax(0, 1fr) minmax(0, 2.4fr) auto;"
    "  align-items: center; gap: .15rem .7rem; padding: .6rem .8rem; border-radius: 8px;"
    "  background: var(--well); font-size: .8rem }",
    ".timeline a { overflow: hidden; white-space: nowrap; text-overflow: ellipsis }",
    ".timeline small { text-align: right }",
    ".timeline svg { width: 100%; height: 10px; fill: var(--tone) }",

    "@media (max-width: 36rem) { body { padding: 1rem .6rem } .turn { padding: .8rem }"
    "  .tool .kind { display: none } }",
    NULL,
};
