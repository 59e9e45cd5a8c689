# Writes inference.json: tests of terms, profile limits and the limits of predictions.
suppressMessages({library(car); library(sandwich); library(logistf); library(ordinal); library(nnet); library(VGAM)})
source("format.R")

births <- transform(MASS::birthwt, race = factor(race))
housing <- MASS::housing
wine <- ordinal::wine
exact <- glm.control(epsilon = 1e-13, maxit = 200)

HOUSING <- list(data = c("MASS", "housing"))
MODEL <- list(cov = "model")
PROFILE <- question("coefficients", kwargs = list(interval = "profile"))
LIMITS <- c("conf_low", "conf_high")
SHOWN <- c("estimate", "std_error", LIMITS)

cases <- list()
add <- function(id, rows, formula, options, packages, ...) {  # each of `...` is a list of checks
  cases[[length(cases) + 1]] <<- case("inference", id, rows, formula, options, packages, c(...))
}
# The checks of the whole table of `anova`.
term_tests <- function(terms, statistic, df) list(
  check(question("anova"), terms, statistic, 2e-6, column = "statistic", exact_labels = TRUE),
  check(question("anova"), terms, df, 0, column = "df"))
# The same from a table of car's. `terms` are in patsy's order.
from_car <- function(table, statistic, terms) {
  stopifnot(setequal(terms, setdiff(rownames(table), "Residuals")))
  term_tests(sub("factor(", "C(", terms, fixed = TRUE), table[terms, statistic], table[terms, "Df"])
}
predictions_for <- function(query) question("predictions", list(list(frame = list(query = query))))

# confint interpolates between a few points of the profile, so each limit is found by uniroot instead.
profiled <- function(fit) {
  x <- model.matrix(fit)
  t(sapply(seq_len(ncol(x)), function(j) {
    drop <- function(at) {
      start <- coef(fit) + vcov(fit)[, j] / vcov(fit)[j, j] * (at - coef(fit)[j])
      glm.fit(x[, -j, drop = FALSE], fit$y, fit$prior.weights, start = start[-j], family = family(fit),
              offset = at * x[, j] + if (is.null(fit$offset)) 0 else fit$offset,
              control = exact)$deviance - deviance(fit) - qchisq(0.95, 1)
    }
    sapply(c(-1, 1), function(side) uniroot(drop, coef(fit)[j] + side * c(1.4, 2.5) * sqrt(vcov(fit)[j, j]), tol = 1e-11)$root)
  }))
}

# ---- one linear predictor ----------------------------------------------------------------------------------------

for (link in c("logit", "probit", "cloglog")) {
  fit <- glm(low ~ race * smoke + age, binomial(link), births, control = exact)
  terms <- c("race", "smoke", "race:smoke", "age")
  columns <- c("Intercept", RACES, "smoke", "age", paste0(RACES, ":smoke"))
  eta <- predict(fit, births[1:3, ], se.fit = TRUE)
  risk <- predict(fit, births[1:3, ], type = "response", se.fit = TRUE)
  limits <- fit$family$linkinv(eta$fit + outer(eta$se.fit, qnorm(c(0.025, 0.975))))
  add(link, BIRTHS, "low ~ race * smoke + age", c(link = link, MODEL), c("stats", "car"),
      from_car(Anova(fit), "LR Chisq", terms),
      check_columns(PROFILE, columns, LIMITS, profiled(fit), 1e-5, atol = 1e-6),
      check_columns(predictions_for("index < 3"), 0:2, SHOWN, cbind(risk$fit, risk$se.fit, limits), 1e-6,
                    exact_labels = TRUE))
  add(paste0(link, "-HC3"), BIRTHS, "low ~ race * smoke + age", list(link = link, cov = "HC3"), c("car", "sandwich"),
      from_car(Anova(fit, test.statistic = "Wald", vcov. = vcovHC(fit, "HC3")), "Chisq", terms))
}

for (link in c("log", "identity")) {
  fit <- glm(volunteer ~ sex + extraversion, binomial(link), Cowles, control = exact)
  add(link, list(data = c("carData", "Cowles")), "volunteer ~ sex + extraversion", c(link = link, MODEL),
      c("stats", "car"), from_car(Anova(fit), "LR Chisq", c("sex", "extraversion")),
      check_columns(PROFILE, c("Intercept", "sex[T.male]", "extraversion"), LIMITS, profiled(fit), 1e-5,
                    exact_labels = TRUE))
}

fit <- glm(Claims ~ factor(District) + offset(log(Holders)), poisson, MASS::Insurance, control = exact)
add("poisson-offset", list(data = c("MASS", "Insurance"), assign = list(exposure = "log(Holders)")),
    "Claims ~ C(District)", c(family = "poisson", offset = "exposure", MODEL), "stats",
    check_columns(PROFILE, c("Intercept", sprintf("C(District)[T.%d]", 2:4)), LIMITS, profiled(fit), 1e-7,
                  atol = 1e-7, exact_labels = TRUE))

fit <- glm(low ~ race * smoke + lwt, quasibinomial, births, weights = age, control = exact)
wald <- Anova(fit, test.statistic = "Wald", vcov. = vcovHC(fit, "HC0"))
add("weights", BIRTHS, "low ~ race * smoke + lwt", list(weights = "age", cov = "HC0"), c("car", "sandwich"),
    from_car(wald, "Chisq", c("race", "smoke", "race:smoke", "lwt")),
    list(list(call = "anova", attrs = "test", text = "Wald")))

fit <- glm(low ~ race + smoke + lwt, binomial, births, control = exact)
wald <- Anova(fit, test.statistic = "Wald", vcov. = vcovCL(fit, births$age))
wald$F <- with(wald, (length(unique(births$age)) - Df) * Chisq / ((length(unique(births$age)) - 1) * Df))  # Hotelling's
add("clusters", BIRTHS, "low ~ race + smoke + lwt", list(cluster = "age", cov = "CR1"), c("car", "sandwich"),
    from_car(wald, "F", c("race", "smoke", "lwt")))

knots <- quantile(births$lwt, c(0.05, 0.35, 0.65, 0.95))
curved <- glm(low ~ race + smoke + rms::rcs(lwt, knots), binomial, births, control = exact)
test <- anova(fit, curved)[2, ]
add("line-against-spline", BIRTHS, "low ~ race + smoke + lwt", MODEL, c("stats", "rms"),
    list(check(question("linearity_test", "lwt"), c("statistic", "df"), c(test$Deviance, test$Df), 1e-6)))

# ---- least squares -----------------------------------------------------------------------------------------------

formula <- "bwt ~ race * smoke + race * age + ui"
terms <- c("race", "smoke", "race:smoke", "age", "race:age", "ui")
fit <- lm(formula, births)
means <- predict(fit, births[1:3, ], se.fit = TRUE, interval = "confidence")
add("gaussian", BIRTHS, formula, MODEL, c("stats", "car"), from_car(Anova(fit), "F value", terms),
    check_columns(question("predictions"), 0:2, SHOWN, cbind(means$fit[, 1], means$se.fit, means$fit[, 2:3]), 1e-8))
add("gaussian-HC3", BIRTHS, formula, list(cov = "HC3"), "car", from_car(Anova(fit, white.adjust = "hc3"), "F", terms))

test <- anova(lm(bwt ~ race + age, births), fit)[2, c("F", "Df", "Pr(>F)", "Res.Df")]
add("gaussian-against-larger", BIRTHS, "bwt ~ race + age", MODEL, "stats",
    list(check(question("lr_test", list(list(fit = formula))), c("statistic", "df", "p_value", "df_resid"), test, 1e-7,
               exact_labels = TRUE)))

fit <- lm(bwt ~ race / factor(smoke) + age, births)
add("gaussian-nested", BIRTHS, "bwt ~ race / C(smoke) + age", MODEL, "car",
    from_car(Anova(fit), "F value", c("race", "race:factor(smoke)", "age")))

explained <- with(summary(lm(bwt ~ 0 + age + lwt, births)), c(r.squared, adj.r.squared, fstatistic[[1]]))
add("gaussian-no-intercept", BIRTHS, "bwt ~ 0 + age + lwt", MODEL, "stats",
    list(check(question("fit_statistics"), c("r2", "adjusted_r2", "f_statistic"), explained, 1e-7)))

explained <- with(summary(lm(bwt ~ race + lwt, births, weights = age)), c(r.squared, adj.r.squared))
add("gaussian-weights", BIRTHS, "bwt ~ race + lwt", list(weights = "age", cov = "HC0"), "stats",
    list(check(question("fit_statistics"), c("r2", "adjusted_r2"), explained, 1e-7),
         # Sampling weights leave no likelihood.
         check(question("fit_statistics"), c("llf", "llnull", "aic", "bic"), rep(NA, 4), 0)))

# ---- Firth's penalty: a smaller model keeps the penalty of the full one --------------------------------------------

fit <- logistf(low ~ race + factor(ptl) + lwt, births,
               control = logistf.control(xconv = 1e-10, gconv = 1e-10, lconv = 1e-12, maxit = 500),
               plcontrol = logistpl.control(xconv = 1e-10, lconv = 1e-12, maxit = 1000))
held <- function(columns) {  # the likelihood ratio against these coefficients held at zero
  smaller <- update(fit, pl = FALSE, modcontrol = logistf.mod.control(terms.fit = (1:7)[-columns]))
  2 * (fit$loglik[["full"]] - smaller$loglik[["full"]])
}
formula <- "low ~ race + C(ptl) + lwt"
columns <- c("Intercept", RACES, sprintf("C(ptl)[T.%d]", 1:3), "lwt")
add("firth", BIRTHS, formula, c(penalty = "firth", MODEL), "logistf",
    check_columns(question("coefficients"), columns, c(LIMITS, "p_value"), cbind(fit$ci.lower, fit$ci.upper, fit$prob),
                  1e-5, exact_labels = TRUE),
    list(check(question("anova"), c("race", "C(ptl)", "lwt"), c(held(2:3), held(4:6), held(7)), 1e-6,
               column = "statistic", exact_labels = TRUE),
         check(question("fit_statistics"), "lr_statistic", held(2:7), 1e-6),
         check(question("joint_test", list(c("race", "ptl", "lwt"))), "statistic", held(2:7), 1e-6)))
add("firth-against-larger", BIRTHS, "low ~ race + lwt", c(penalty = "firth", MODEL), "logistf",
    list(check(question("lr_test", list(list(fit = formula))), "statistic", held(4:6), 1e-6)))

# ---- several outcomes --------------------------------------------------------------------------------------------

refit <- function(formula) {
  deviance(multinom(formula, housing, weights = Freq, trace = FALSE, reltol = 1e-14, maxit = 1000))
}
full <- refit(Sat ~ Infl * Cont + Type)
additive <- refit(Sat ~ Infl + Cont + Type)
statistics <- c(refit(Sat ~ Cont + Type) - additive, refit(Sat ~ Infl + Type) - additive,
                refit(Sat ~ Infl * Cont) - full, additive - full)
options <- c(counts = "Freq", baseline = "Low", MODEL)
add("multinomial-tests", HOUSING, "Sat ~ Infl * Cont + Type", options, "nnet",
    term_tests(c("Infl", "Cont", "Type", "Infl:Cont"), statistics, c(4, 2, 6, 4)))

fit <- vglm(factor(Sat, ordered = FALSE) ~ Cont, multinomial(refLevel = 1), housing, weights = Freq, epsilon = 1e-12)
limits <- confintvglm(fit, method = "profile", del = 0.05, maxsteps = 100)
labels <- cbind(c("Medium", "High"), rep(c("Intercept", "Cont[T.High]"), each = 2))
add("multinomial-limits", HOUSING, "Sat ~ Cont", c(options, list(reference = list(Cont = "Low"))), "VGAM",
    check_columns(PROFILE, labels, LIMITS, limits, 1e-7, atol = 1e-5))

ordered <- list(counts = "Freq", order = levels(housing$Sat))
for (link in c("logit", "probit")) {
  fit <- clm(Sat ~ Infl * Cont + Type, data = housing, weights = Freq, link = link)
  nominal <- function(term) 2 * (update(fit, nominal = term)$logLik - fit$logLik)
  statistics <- c(nominal(~Infl), nominal(~Cont), nominal(~Type), nominal(~Infl * Cont), nominal(~Infl * Cont + Type))
  terms <- c("Infl", "Cont", "Type", "Infl:Cont", "overall")
  add(paste0("proportional-odds-", link), HOUSING, "Sat ~ Infl * Cont + Type", c(ordered, link = link, MODEL), "ordinal",
      list(check(question("proportional_odds_test"), terms, statistics, 1e-6, column = "statistic"),
           check(question("proportional_odds_test"), terms, c(2, 1, 3, 5, 8), 0, column = "df")))

  fit <- clm(rating ~ temp + contact, data = wine, link = link)
  limits <- confint(profile(fit, nsteps = 100, max.steps = 500))
  risks <- predict(fit, wine[5, c("temp", "contact")], se.fit = TRUE, interval = TRUE)  # Python's row 4
  add(paste0("ordinal-", link), list(data = c("ordinal", "wine")), "rating ~ temp + contact",
      c(family = "ordinal", link = link, MODEL), "ordinal",
      check_columns(PROFILE, c("temp[T.warm]", "contact[T.yes]"), LIMITS, limits, 1e-7, atol = 1e-5),
      check_columns(predictions_for("index == 4"), cbind(1:5, 4), SHOWN, sapply(risks, c), 1e-5, exact_labels = TRUE))
}

# A slope for each threshold, tested by Wald with the sandwich of the expanded data.
people <- housing[rep(seq_len(nrow(housing)), housing$Freq), ]
fit <- clm(Sat ~ Infl, nominal = ~Cont, data = people)
x <- model.matrix(~Infl + Cont, people)
row_logliks <- function(b) {
  cuts <- cbind(-Inf, outer(rep(1, nrow(x)), b[1:2]) + outer(x[, 4], b[3:4]), Inf) - c(x[, 2:3] %*% b[5:6])
  below <- function(step) plogis(cuts[cbind(seq_len(nrow(x)), as.integer(people$Sat) + step)])
  log(below(1) - below(0))
}
robust <- vcov(fit) %*% crossprod(numDeriv::jacobian(row_logliks, coef(fit))) %*% vcov(fit)
apart <- c(0, 0, 1, -1, 0, 0)
statistic <- sum(apart * coef(fit))^2 / c(apart %*% robust %*% apart)
add("proportional-odds-HC0", HOUSING, "Sat ~ Infl + Cont", c(ordered, cov = "HC0"), c("ordinal", "numDeriv"),
    list(check(question("proportional_odds_test"), "Cont", statistic, 1e-6, column = "statistic")))

write_cases(cases, "inference.json")
