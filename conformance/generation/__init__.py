"""Makes and chooses the cases that a subject gets.

1. config/offer.py says what the subject can take: its scope, its interface and its gradients.
2. targets.py lists the targets: things that some case should meet, such as an edge of a size.
   sequence.py takes them in turn. Its cases, in their order, are the subject's sequence.
3. For each target, search.py draws a few cases within the one budget of cost.py. A draft is such a
   case while its keys are being chosen. The sequence keeps the case that adds the most new pairs
   and triples of traits, as coverage.py counts them. A trait is one answer to a question by which
   cases are told apart, such as "strided".
4. A region is the cases that meet some entries. Where the search finds none, solver.py asks Z3,
   which runs the features' own Python on unknown sizes, so no rule is written twice. Z3 alone
   would be too slow for thousands of cases, and gives the least ones and not varied ones. The
   search alone cannot prove a scope empty.
5. selection.py takes a start of the sequence and the bundled cases, for the plugin and for
   `assert_conforms` alike. A subject with no scope gets the sequence that is checked in.
"""
