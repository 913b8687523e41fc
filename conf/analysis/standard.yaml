# Factors for the report's Cox tables, by column. docs/report.md lists the keys.
factors:
  age: {label: Age, per: 10}
  sex: {label: Sex}
  stage: {label: Stage}
  grade: {label: Grade}
treatments: {}
