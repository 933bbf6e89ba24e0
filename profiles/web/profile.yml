bundles: [base, web-app]
