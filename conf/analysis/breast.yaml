# The papers' breast analysis. TCGA records no breast grade, so stage stands in for it.
factors:
  age: {label: Age > 50, above: 50}
  stage: {label: Stage > II, above: 2}
  t_stage: {label: T > T2, exposed: [T3*, T4*], reference: [Tis*, T0*, T1*, T2*]}
  n_stage: {label: N > N1, exposed: [N2*, N3*], reference: [N0*, N1*]}
  m_stage: {label: M1, exposed: [M1*], reference: [M0*, cM0*]}
treatments:
  radiotherapy: {label: Radiotherapy, exposed: ["yes"], reference: ["no"]}
