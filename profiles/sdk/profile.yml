bundles: [base, sdk-app]
