description: An invoice was read right if accounting books the same total.
runs: {name: extract_invoice, tags: synthetic}
map:
  answer: outputs.fields
  case: metadata.document_id
  release: metadata.release
checks:
  shape:
    use: json_schema
    schema: {type: object, required: [net, vat, total, currency]}
  vat: {use: evaluators/vat_adds_up.py, rate: 0.19}
outcomes:
  - {source: accounting, key: [metadata.vendor, metadata.invoice_no], within: 14d}
compare: {use: fields, tolerance: {total: 0.05}}
dataset: invoices-verified
