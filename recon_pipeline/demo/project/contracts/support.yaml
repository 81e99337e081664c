description: A support conversation went right if its ticket did not reopen.
runs: {name: answer_ticket, tags: synthetic}
conversation: {by: thread_id, idle: 6h}
map:
  release: metadata.release
checks:
  grounded: {use: lexical_grounding}
  tools_work: {use: tool_errors}
  no_leaks: {use: leaks}
outcomes:
  - {source: reopened, key: [metadata.ticket], within: 3d}
dataset: support-verified
