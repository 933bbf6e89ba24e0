bundles: [base, acp-app]
