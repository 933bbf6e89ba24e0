bundles: [base, repl]
