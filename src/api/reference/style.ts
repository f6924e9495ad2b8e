export const STYLE = `
:root { color-scheme: light dark; --text: #1c2128; --quiet: #59636e; --line: #d8dee4; --page: #fff; --tint: #f4f6f8;
  --get: #0a5cb8; --post: #176f35; --change: #8a5700; --delete: #b4232c }
@media (prefers-color-scheme: dark) {
  :root { --text: #e6eaef; --quiet: #9ba6b2; --line: #333b45; --page: #11151a; --tint: #1b2129;
    --get: #79b8ff; --post: #6fd38a; --change: #e5b454; --delete: #ff8f8a }
}
* { box-sizing: border-box }
body { margin: 0; display: grid; grid-template-columns: 21rem minmax(0, 56rem); color: var(--text);
  background: var(--page); font: 15px/1.5 system-ui, sans-serif }
nav { position: sticky; top: 0; height: 100vh; overflow-y: auto; padding: 1rem 1.25rem; background: var(--tint);
  border-right: 1px solid var(--line); font-size: 13px }
nav h2 { margin: 1rem 0 .25rem; font-size: 13px }
nav a { display: flex; align-items: baseline; padding: .2rem 0; color: inherit; text-decoration: none }
nav a:hover { text-decoration: underline }
nav .method { flex: 0 0 3.6rem }
main { padding: 1rem 2.5rem 4rem; overflow-wrap: anywhere }
main > h2 { margin: 3rem 0 0 }
a { color: var(--get) }
h2::first-letter { text-transform: uppercase }
h3 { margin: 0 0 .4rem }
h4 { margin: 1.1rem 0 .2rem; color: var(--quiet); font-size: 13px }
section { padding: 1.5rem 0; border-bottom: 1px solid var(--line) }
code, .method { font: 13px ui-monospace, Menlo, Consolas, monospace }
p code { padding: .05rem .25rem; border-radius: 4px; background: var(--tint) }
.route { padding: .5rem .75rem; border-radius: 6px; background: var(--tint) }
.method { color: var(--change); font-weight: 700; text-transform: uppercase }
.get { color: var(--get) } .post { color: var(--post) } .delete { color: var(--delete) }
.fields { margin: 0; padding: 0; list-style: none }
.fields li { padding: .3rem 0 }
.fields .fields { margin-top: .3rem; padding-left: 1rem; border-left: 2px solid var(--line) }
.fields p { margin: .1rem 0 0 }
.name { margin-right: .3rem; font-weight: 700 }
.quiet { color: var(--quiet); font-size: 13px }
.required { margin-left: .3rem; color: var(--delete); font-size: 13px }
summary { padding: .2rem 0; cursor: pointer }
details > .fields { padding-left: 1rem }
@media (max-width: 50rem) {
  body { display: block } nav { position: static; height: auto; max-height: 40vh } main { padding: 1rem }
}`;
