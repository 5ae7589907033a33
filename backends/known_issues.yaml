known_issues: []
