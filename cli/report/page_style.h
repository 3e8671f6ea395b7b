#pragma once

namespace tfguard {

constexpr const char* kPageStyle = R"css(
:root { color-scheme: light dark; --page: #fff; --panel: #f4f5f7; --ink: #1c2026; --faint: #59616d;
  --line: #d5d9df; --error: #b3261e; --warning: #8a5a00; --note: #1a5fb4; --good: #1b7340; }
@media (prefers-color-scheme: dark) {
  :root { --page: #15181c; --panel: #1f242a; --ink: #e5e8ec; --faint: #a0a8b4; --line: #39404a;
    --error: #ff8f86; --warning: #f0c060; --note: #86b8ff; --good: #72d49a; } }
body { margin: 0 auto; padding: 1.5rem 1rem 3rem; max-width: 64rem; background: var(--page);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; line-height: 1.3; margin: 0 0 .3rem; }
h2 { font-size: 1.15rem; margin: 2.2rem 0 .3rem; padding-top: 1rem; border-top: 2px solid var(--line); }
h3 { font-size: 1rem; margin: 1.6rem 0 .5rem; }
p { margin: .2rem 0; }
code, pre { font: 13px/1.5 ui-monospace, monospace; }
pre { margin: .3rem 0; padding: .5rem .7rem; white-space: pre-wrap; background: var(--page);
  border: 1px solid var(--line); border-radius: 4px; }
pre.fix { user-select: all; }
.card { margin: .6rem 0; padding: .6rem .9rem; background: var(--panel); border-radius: 4px;
  border-left: 4px solid currentColor; }
.card > * { color: var(--ink); }
.error { color: var(--error); } .warning { color: var(--warning); } .note { color: var(--note); }
.good { color: var(--good); } .faint, .card > .faint { color: var(--faint); }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; }
th, td { padding: .25rem .6rem .25rem 0; text-align: left; vertical-align: top; }
th { font-weight: 400; color: var(--faint); white-space: nowrap; }
.card th { width: 4.5rem; }
.lined th { color: var(--ink); } .lined thead th { color: var(--faint); }
.lined tr { border-top: 1px solid var(--line); } .lined tr.more { border: 0; }
.lined td:not(.path, .wide, .name) { white-space: nowrap; }
.lined .wide { min-width: 9rem; font-size: 13px; } .lined .name { min-width: 5.5rem; }
summary { cursor: pointer; color: var(--faint); } details { margin-left: 1rem; }
a { color: var(--note); }
.lined .own { background: var(--panel); font-weight: 600; padding-left: .6rem; }
svg { width: 100%; height: 7rem; fill: var(--error); border-bottom: 1px solid var(--faint); }
rect.finite { fill: var(--note); }
.axis { display: flex; justify-content: space-between; }
)css";

}  // namespace tfguard
