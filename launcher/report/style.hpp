#pragma once

namespace drover::launcher {

inline constexpr const char* page_style = R"(
:root { color-scheme: light dark; --ink: #1c2430; --faint: #5b6675; --line: #dde2e8; --page: #fff;
        --panel: #f5f7f9; --good: #17753a; --bad: #c0262d; --other: #946200 }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e3e8ee; --faint: #9aa6b4; --line: #323b47; --page: #14181e; --panel: #1c222a;
          --good: #56c87d; --bad: #ff7b7b; --other: #e3b341 }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
       max-width: 64rem; margin: 2rem auto; padding: 0 1.25rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin: 0 }
h2 { font-size: 1.1rem; margin: 2.25rem 0 .75rem; padding-bottom: .3rem; border-bottom: 1px solid var(--line) }
.note, dt, th, figcaption { color: var(--faint) }
.note { margin: .4rem 0 }
.verdict { margin-top: 1.25rem; padding: .9rem 1.1rem; background: var(--panel);
           border-left: 4px solid var(--state); --state: var(--other) }
.verdict.succeeded { --state: var(--good) }
.verdict.failed, .verdict.lost { --state: var(--bad) }
.verdict p { margin: 0; font-size: 1.1rem }
.verdict strong { color: var(--state) }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .25rem 1.25rem; margin: .6rem 0 0 }
dd { margin: 0; white-space: pre-wrap }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)); gap: 1rem 2rem; align-items: start }
figure { margin: 0 }
svg text { font-size: 12px; fill: var(--faint) }
svg path { stroke: var(--line) }
polyline { fill: none; stroke: currentColor; stroke-width: 1.75; stroke-linejoin: round }
circle { fill: currentColor }
circle.best { fill: transparent; stroke: currentColor; stroke-width: 2 }
.key { display: flex; flex-wrap: wrap; gap: .2rem 1.25rem; list-style: none; margin: .4rem 0; padding: 0; font-size: .9rem }
.key i { display: inline-block; width: .7rem; height: .7rem; margin-right: .4rem; border-radius: 2px }
.bar { display: flex; height: 1.75rem; border-radius: 4px; overflow: hidden }
i { background: currentColor }
.c0 { color: #2f7ed8 } .c1 { color: #e8833a } .c2 { color: #1fa187 } .c3 { color: #c9548f }
.c4 { color: #8b6fd6 } .c5 { color: #b8a019 } .c6 { color: #8993a0 } .c7 { color: #56b4e9 }
.scroll { max-height: 48rem; overflow: auto }
table { border-collapse: collapse; width: 100%; font-size: .9rem; overflow-wrap: break-word }
th { position: sticky; top: 0; background: var(--page); font-weight: 500 }
th, td { text-align: left; vertical-align: top; padding: .25rem 1.25rem .25rem 0; border-bottom: 1px solid var(--line) }
td { white-space: pre-wrap }
td:first-child { white-space: nowrap }
.number { text-align: right; white-space: nowrap; width: 1%; font-variant-numeric: tabular-nums }
summary { cursor: pointer; padding: .15rem 0 }
pre { background: var(--panel); padding: .75rem; margin: .3rem 0 .75rem; font-size: .82rem; overflow: auto }
)";

}  // namespace drover::launcher
