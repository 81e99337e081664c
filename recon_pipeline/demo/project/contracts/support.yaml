description: A support answer was right if its ticket did not reopen.
runs: {name: answer_ticket, tags: synthetic}
map:
  release: metadata.release
checks:
  grounded: {use: lexical_grounding}
  no_leaks: {use: leaks}
outcomes:
  - {source: reopened, key: [metadata.ticket], within: 3d}
dataset: support-verified
