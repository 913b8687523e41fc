# Writes patients.csv and expected.json, which test_against_r.py reads. Run it in this folder with
# Rscript. It needs the packages survival, riskRegression, rms, metafor and jsonlite.
suppressMessages({library(survival); library(riskRegression); library(rms); library(metafor)})

set.seed(1)
n <- 160
d <- data.frame(age = round(rnorm(n, 60, 10)), sex = sample(c("female", "male"), n, TRUE, c(.6, .4)))
truth <- rnorm(n)
death <- rexp(n, exp(0.8 * truth + (d$age - 60) / 25 + 0.5 * (d$sex == "male")) / 1500)
lost <- runif(n, 100, 4000)
d$time <- 20 * ceiling(pmin(death, lost) / 20)  # Times and risks both have ties.
d$event <- as.integer(death < lost)
d$omics_score <- round(truth + rnorm(n, sd = 0.5), 1)
d$risk <- round(d$omics_score + (d$age - 60) / 25, 1)
d$fold <- seq_len(n) %% 4
write.csv(d, "patients.csv", row.names = FALSE, quote = FALSE)

day <- 3 * 365.25
d$predicted <- exp(-exp(d$risk) * day / 1700)
km <- function(rows) summary(survfit(Surv(time, event) ~ 1, rows), times = day)
auc <- function(rows) {
  found <- Score(list(rows$risk), Hist(time, event) ~ 1, rows, times = day, metrics = "auc",
                 null.model = FALSE, cens.model = "km", conservative = TRUE)
  c(found$AUC$score$AUC, found$AUC$score$se)
}
uno <- concordance(Surv(time, event) ~ risk, d, reverse = TRUE, timewt = "n/G2", ymax = 2010)
slope <- coxph(Surv(pmin(time, day), event & time <= day) ~ log(-log(predicted)), d)
everyone <- km(d)
observed <- 1 - everyone$surv

net_benefit <- function(threshold) {
  treated <- d[1 - d$predicted >= threshold, ]
  events <- 1 - km(treated)$surv
  nrow(treated) / n * (events - (1 - events) * threshold / (1 - threshold))
}

d$standardised <- ave(d$age, d$fold, FUN = function(x) (x - mean(x)) / sd(x))
other_folds <- coxph(Surv(time, event) ~ standardised, d[d$fold != 0, ])

ranges <- datadist(d)
options(datadist = "ranges")
model <- cph(Surv(time, event) ~ omics_score + age + sex, d, x = TRUE, y = TRUE, eps = 1e-8)
axes <- nomogram(model, omics_score = c(-3, 3), age = c(30, 90))
new <- data.frame(omics_score = 1, age = 70, sex = "male")
plain <- coxph(Surv(time, event) ~ omics_score + age + sex, d)

effects <- c(0.1, 0.45, 0.3, 0.9, -0.05)
pooled <- function(variances) {
  fit <- rma(effects, variances, method = "PM", test = "adhoc", control = list(tol = 1e-12))
  common <- rma(effects, variances, method = "EE")
  c(common$b, common$ci.lb, common$ci.ub, fit$b, fit$ci.lb, fit$ci.ub, fit$pval, sqrt(fit$tau2),
    rma(effects, variances, method = "DL")$I2 / 100, fit$QEp)
}

jsonlite::write_json(list(
  auc = auc(d),
  uno_c = c(uno$concordance, sqrt(uno$var)),
  median = unlist(quantile(survfit(Surv(time, event) ~ 1, d, conf.type = "log-log"), 0.5)),
  slope = c(coef(slope), confint(slope)),
  observed_over_expected = observed / mean(1 - d$predicted) *
    exp(c(0, -1, 1) * qnorm(0.975) * everyone$std.err / observed),
  net_benefit = sapply(c(0.1, 0.3, 0.5, 0.7), net_benefit),
  held_out_risks = 1 - c(summary(survfit(other_folds, d[d$fold == 0, ][1:4, ]), times = day)$surv),
  coefficients = coef(plain),
  points = c(max(axes$omics_score$points), max(axes$age$points), max(axes$sex$points)),
  new_patient = summary(survfit(plain, new), times = c(1, 3, 5) * 365.25)$surv,
  heterogeneous = pooled(c(0.02, 0.03, 0.01, 0.05, 0.04)),
  homogeneous = pooled(9 * c(0.02, 0.03, 0.01, 0.05, 0.04))
), "expected.json", digits = 9, pretty = TRUE)
