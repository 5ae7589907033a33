# The witness of each record in backends/known_issues/, under the record's name.
cases: known_issues
