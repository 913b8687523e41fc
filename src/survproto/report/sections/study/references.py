"""The literature that a methods paragraph can cite, keyed as it is cited there."""

REFERENCES = {
    "Benkirane 2023": "Benkirane H, Pradat Y, Michiels S, Cournède PH. CustOmics: a versatile "
    "deep-learning based strategy for multi-omics integration. PLoS Comput Biol 2023;19:e1010921.",
    "Brookmeyer 1982": "Brookmeyer R, Crowley J. A confidence interval for the median survival "
    "time. Biometrics 1982;38:29–41.",
    "Cox 1972": "Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187–220.",
    "Efron 1977": "Efron B. The efficiency of Cox's likelihood function for censored data. "
    "J Am Stat Assoc 1977;72:557–565.",
    "Grambsch 1994": "Grambsch PM, Therneau TM. Proportional hazards tests and diagnostics based "
    "on weighted residuals. Biometrika 1994;81:515–526.",
    "Harrell 1996": "Harrell FE, Lee KL, Mark DB. Multivariable prognostic models: issues in "
    "developing models, evaluating assumptions and adequacy, and measuring and reducing errors. "
    "Stat Med 1996;15:361–387.",
    "Ishwaran 2008": "Ishwaran H, Kogalur UB, Blackstone EH, Lauer MS. Random survival forests. "
    "Ann Appl Stat 2008;2:841–860.",
    "Jiang 2025": "Jiang H, Chen W, Guo F, Liang C. Cancer survival prediction based on soft-label "
    "guided contrastive learning and global feature fusion. Bioinformatics 2025;41:btaf552.",
    "Katzman 2018": "Katzman JL, Shaham U, Cloninger A, et al. DeepSurv: personalized treatment "
    "recommender system using a Cox proportional hazards deep neural network. "
    "BMC Med Res Methodol 2018;18:24.",
    "Lee 2018": "Lee C, Zame WR, Yoon J, van der Schaar M. DeepHit: a deep learning approach to "
    "survival analysis with competing risks. Proc AAAI Conf Artif Intell 2018;32.",
    "Li 2022": "Li R, Wu X, Li A, Wang M. HFBSurv: hierarchical multimodal fusion with factorized "
    "bilinear models for cancer survival prediction. Bioinformatics 2022;38:2587–2594.",
    "Li 2025": "Li Z, Chen W, Zhong H, Liang C. PCLSurv: a prototypical contrastive "
    "learning-based multi-omics data integration model for cancer survival prediction. "
    "Brief Bioinform 2025;26:bbaf124.",
    "Liu 2018": "Liu J, Lichtenberg T, Hoadley KA, et al. An integrated TCGA pan-cancer clinical "
    "data resource to drive high-quality survival outcome analytics. Cell 2018;173:400–416.",
    "McLernon 2023": "McLernon DJ, Giardiello D, Van Calster B, et al. Assessing performance and "
    "clinical usefulness in prediction models with survival outcomes: practical guidance for Cox "
    "proportional hazards models. Ann Intern Med 2023;176:105–114.",
    "Pölsterl 2020": "Pölsterl S. scikit-survival: a library for time-to-event analysis built on "
    "top of scikit-learn. J Mach Learn Res 2020;21(212):1–6.",
    "Simon 2011": "Simon N, Friedman J, Hastie T, Tibshirani R. Regularization paths for Cox's "
    "proportional hazards model via coordinate descent. J Stat Softw 2011;39(5):1–13.",
    "Sundararajan 2017": "Sundararajan M, Taly A, Yan Q. Axiomatic attribution for deep networks. "
    "Proc Mach Learn Res 2017;70:3319–3328.",
    "Uno 2007": "Uno H, Cai T, Tian L, Wei LJ. Evaluating prediction rules for t-year survivors "
    "with censored regression models. J Am Stat Assoc 2007;102:527–537.",
    "Uno 2011": "Uno H, Cai T, Pencina MJ, D'Agostino RB, Wei LJ. On the C-statistics for "
    "evaluating overall adequacy of risk prediction procedures with censored survival data. "
    "Stat Med 2011;30:1105–1117.",
    "Vickers 2008": "Vickers AJ, Cronin AM, Elkin EB, Gonen M. Extensions to decision curve "
    "analysis, a novel method for evaluating diagnostic tests, prediction models and molecular "
    "markers. BMC Med Inform Decis Mak 2008;8:53.",
    "Wen 2023": "Wen G, Li L. FGCNSurv: dually fused graph convolutional network for multi-omics "
    "survival prediction. Bioinformatics 2023;39:btad472.",
    "Wu 2023": "Wu X, Shi Y, Wang M, Li A. CAMR: cross-aligned multimodal representation learning "
    "for cancer survival prediction. Bioinformatics 2023;39:btad025.",
}
# The article that each shipped experiment, with its ablations, follows.
ARTICLES = {
    "camr": "Wu 2023",
    "customics": "Benkirane 2023",
    "deephit": "Lee 2018",
    "deepsurv": "Katzman 2018",
    "fgcnsurv": "Wen 2023",
    "hfbsurv": "Li 2022",
    "pclsurv": "Li 2025",
    "slcgf": "Jiang 2025",
}
