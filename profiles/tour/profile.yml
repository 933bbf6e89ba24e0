bundles: [base, repl, tour]
