# The papers' ovarian analysis.
factors:
  age: {label: Age > 50, above: 50}
  stage: {label: Stage > II, above: 2}
  grade: {label: Grade > G2, above: 2}
  residual_disease:
    label: Residual disease > 1 cm
    exposed: [11-20 mm, ">20 mm"]
    reference: [No macroscopic disease, 1-10 mm]
treatments:
  carboplatin:
    label: Carboplatin
    exposed: ["yes"]
    reference: ["no"]
    note: Patients without carboplatin may have had another platinum drug, so they are not untreated.
