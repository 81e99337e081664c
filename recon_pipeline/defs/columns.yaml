# The columns of each asset's table, for its page. `any` holds those that mean the same everywhere.
any:
  batch: The write that added this row. The table `batches` has its time.
  run_id: The run's id.
  contract: The contract's name.
  contract_hash: The snapshot of the contract.
  content_hash: Names the row's content, which is stored apart so that it can be erased.
  inputs_hash: A digest of the run's inputs.
  started_at: When the run started.
  release: The application's release.
  observed_at: When the truth became known.
snapshots:
  body: The contract with its evaluators' source, as JSON.
spans:
  trace_id: The trace that it belongs to.
  is_root: Whether it is the trace's root run.
  name: The run's name.
  run_type: Such as chain, llm, tool or retriever.
  finished: Whether this copy of the run had ended.
  project_id: The LangSmith project.
  size: Of its content, in bytes.
  is_read: Whether checks need this copy whatever its type, as they do one with an error.
  trace_guessed: Whether the export left out the trace's id.
  tracer: The tracer that recorded it.
  thread: A digest of its thread id.
outcome_rows:
  line: Its line in the file.
  kind: stated; conflict, if it contradicts another row of its value; ignored or rejected.
  reason: Why it is not stated.
  key: A digest of the key that finds its runs.
  folded_key: The same, whatever the key's case.
  loose_key: The same, without what exports add or lose, such as `.0`.
  day_start: The start of its day, if it has a date and no time.
  dated_at: For a query's row, the time in its own cell.
  first_read_at: When the row was first read.
  is_right: What a label or event says.
  filled: "How much of a value is filled in: all, some or none."
  fingerprint: Equal for rows that say the same, however their files spell it.
  part: Its position among the rows that form one value.
reviews:
  reviewer: A digest of the reviewer's name. Their latest row for a run stands.
  is_right: The reviewer's verdict. Null withdraws the review.
  correction: A digest of the corrected answer.
  origin: The sheet or queue that it came from.
  provider: What it came through, such as a file or LangSmith.
  judgement: For a conversation, the judgement whose turns the reviewer saw.
scores:
  check: The check's name.
  status: Whether the run was scored.
  score: From 0 to 1. Null without evidence.
  passed: Whether the score reached the check's `min`. A pass is not truth.
  reason: Why there is no score.
  code: The same, as a short code.
states:
  verdict: What the checks said.
  state: Only CONFIRMED means verified.
  reason: Why the run is in that state.
  is_right: What truth says. Null without truth.
  basis: "The kind of truth: review, value, label, event or silence."
  source: The source that decided.
  outcome_batch: The batch of the row that decided.
  outcome_line: That row's line.
  reference_hash: The content that holds the right answer.
  reference_origin: Where the right answer came from.
  said: For each source with something to say, whether it says right, as JSON.
  conflict: Whether the evidence contradicts itself.
  replaced: Whether a later run with the same key took its place.
  closes_at: When its window closes.
  covered: Whether every event source covers its window.
  uncompared: Whether a value has come that is yet to be compared.
  is_gate_case: Whether it is a case of a gate run.
  completed: Whether the run ended with an answer.
  previous_state: Its state before this row.
  replaces: The batch of its previous row. Null in a run's first.
review_picks:
  why: failed, needs_correction or random.
  cohort: The runs that it was drawn from, by their last batch.
  probability: Its chance of being picked.
  least_probability: The least chance that a run of its kind and cohort had.
investigations:
  kind: false_pass, false_alarm or conflict.
  status: open; closed, by a person; or resolved, when the contradiction went away.
  finding: The id that similar investigations share.
  failed_checks: The checks that the run failed.
  gate_commit: For a case of a gate run, its commit.
  comparison_hash: The content that names the fields that differed.
  comparison_batch: The batch of that content.
risk_models:
  model: The model as JSON, of numbers only. Null if there is none.
  reason: Why there is no model.
  code: The same, as a short code.
  test: How it did on later runs, as JSON.
  through: The last batch that it was fitted on.
  premises: A digest of all that it rests on besides truth.
  probed: The runs without truth that its metadata was held against.
examples:
  dataset: The dataset's name.
  example_id: The example's id. Its latest row stands.
  live: False once it is retired.
  origin: Where its reference came from.
  corrected: Whether the reference differs from the run's answer.
  split: The dataset's split that it is in.
  size: Of its content, in bytes.
  built_from: A digest of the facts that it was built from.
deliveries:
  channel: feedback, queue or datasets.
  place: The feedback key, queue or dataset.
  item_id: The item's id. Its latest row stands.
  version: A digest of what is sent.
  status: Whether that version is waiting, or what became of it.
  reason: Why it was not written.
