# The demo project. Every run and outcome in it is synthetic.
sources:
  accounting:                 # a value source: what the invoice really came to
    key: [Vendor, Invoice No]
    observed_at: Booked on
    where: {Type: [Invoice]}
    dates: dmy
    decimal: ","
    value:
      total: {column: Amount, type: decimal}
      currency: Currency
  reopened:                   # an event source: a ticket that did not reopen was answered right
    key: [Ticket]
    observed_at: Reopened at
    event: wrong
    covers: days_in_name
