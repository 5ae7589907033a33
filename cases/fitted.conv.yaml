# The cases that are made for a backend's scope, and the further ones that --quick chooses from.
cases: fitted
