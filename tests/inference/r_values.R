# Writes r_values.json, the expected values of test_against_r.py. It reads the data sets from R's own packages.
# Run it in this folder: Rscript r_values.R
suppressMessages({library(car); library(sandwich); library(logistf); library(ordinal); library(nnet); library(VGAM)})
births <- transform(MASS::birthwt, race = factor(race))
housing <- MASS::housing
wine <- ordinal::wine
exact <- glm.control(epsilon = 1e-13, maxit = 200)
tests <- function(table, statistic, df = "Df") {
  table <- table[rownames(table) != "Residuals", ]
  list(terms = rownames(table), statistic = table[[statistic]], df = table[[df]])
}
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
out <- list()
for (link in c("logit", "probit", "cloglog")) {
  fit <- glm(low ~ race * smoke + age, binomial(link), births, control = exact)
  rows <- predict(fit, births[1:3, ], se.fit = TRUE)
  out[[link]] <- list(
    anova = tests(Anova(fit), "LR Chisq"),
    wald = tests(Anova(fit, test.statistic = "Wald", vcov. = vcovHC(fit, "HC3")), "Chisq"),
    names = names(coef(fit)), limits = profiled(fit),
    predictions = cbind(fit$family$linkinv(rows$fit), predict(fit, births[1:3, ], type = "response", se.fit = TRUE)$se.fit,
                        fit$family$linkinv(rows$fit + outer(rows$se.fit, qnorm(c(0.025, 0.975))))))
}
for (link in c("log", "identity")) {
  fit <- glm(volunteer ~ sex + extraversion, binomial(link), Cowles, control = exact)
  out[[link]] <- list(anova = tests(Anova(fit), "LR Chisq"), names = names(coef(fit)), limits = profiled(fit))
}
fit <- glm(Claims ~ factor(District) + offset(log(Holders)), poisson, MASS::Insurance, control = exact)
out$poisson <- list(limits = profiled(fit))
fit <- lm(bwt ~ race * smoke + race * age + ui, births)
rows <- predict(fit, births[1:3, ], se.fit = TRUE, interval = "confidence")
out$gaussian <- list(
  anova = tests(Anova(fit), "F value"), wald = tests(Anova(fit, white.adjust = "hc3"), "F"),
  predictions = cbind(rows$fit[, 1], rows$se.fit, rows$fit[, 2:3]),
  nested = tests(Anova(lm(bwt ~ race / factor(smoke) + age, births)), "F value"),
  against_smaller = unlist(anova(lm(bwt ~ race + age, births), fit)[2, c("F", "Df", "Pr(>F)", "Res.Df")]),
  no_intercept = with(summary(lm(bwt ~ 0 + age + lwt, births)), c(r.squared, adj.r.squared, fstatistic[[1]])),
  weighted = with(summary(lm(bwt ~ race + lwt, births, weights = age)), c(r.squared, adj.r.squared)))
fit <- glm(low ~ race * smoke + lwt, quasibinomial, births, weights = age, control = exact)
out$weights <- tests(Anova(fit, test.statistic = "Wald", vcov. = vcovHC(fit, "HC0")), "Chisq")
fit <- glm(low ~ race + smoke + lwt, binomial, births, control = exact)
out$cluster <- tests(Anova(fit, test.statistic = "Wald", vcov. = vcovCL(fit, births$age)), "Chisq")
knots <- quantile(births$lwt, c(0.05, 0.35, 0.65, 0.95))
out$spline <- unlist(anova(fit, glm(low ~ race + smoke + rms::rcs(lwt, knots), binomial, births, control = exact))[2, c("Deviance", "Df")])

tight <- logistf.control(xconv = 1e-10, gconv = 1e-10, lconv = 1e-12, maxit = 500)
fit <- logistf(low ~ race + factor(ptl) + lwt, births, control = tight, plcontrol = logistpl.control(xconv = 1e-10, lconv = 1e-12, maxit = 1000))
held <- function(columns) 2 * (fit$loglik[["full"]] - update(fit, pl = FALSE, modcontrol = logistf.mod.control(terms.fit = (1:7)[-columns]))$loglik[["full"]])
out$firth <- list(limits = cbind(fit$ci.lower, fit$ci.upper), p_value = fit$prob,
                  anova = c(held(2:3), held(4:6), held(7)), overall = held(2:7))

fit <- multinom(Sat ~ Infl * Cont + Type, housing, weights = Freq, trace = FALSE, reltol = 1e-14, maxit = 1000)
refit <- function(formula) deviance(multinom(formula, housing, weights = Freq, trace = FALSE, reltol = 1e-14, maxit = 1000))
additive <- refit(Sat ~ Infl + Cont + Type)
out$multinomial <- list(anova = list(
  terms = c("Infl", "Cont", "Type", "Infl:Cont"), df = c(4, 2, 6, 4),
  statistic = c(refit(Sat ~ Cont + Type) - additive, refit(Sat ~ Infl + Type) - additive,
                refit(Sat ~ Infl * Cont) - deviance(fit), additive - deviance(fit))))
fit <- vglm(factor(Sat, ordered = FALSE) ~ Cont, multinomial(refLevel = 1), housing, weights = Freq, epsilon = 1e-12)
out$multinomial$limits <- confintvglm(fit, method = "profile", del = 0.05, maxsteps = 100)

for (link in c("logit", "probit")) {
  fit <- clm(Sat ~ Infl * Cont + Type, data = housing, weights = Freq, link = link)
  nominal <- function(term) 2 * (update(fit, nominal = term)$logLik - fit$logLik)
  simple <- clm(rating ~ temp + contact, data = wine, link = link)
  rows <- predict(simple, data.frame(temp = "warm", contact = "no"), se.fit = TRUE, interval = TRUE)
  out[[paste0("ordinal_", link)]] <- list(
    nominal = c(nominal(~Infl), nominal(~Cont), nominal(~Type), nominal(~Infl * Cont), nominal(~Infl * Cont + Type)),
    limits = confint(profile(simple, nsteps = 100, max.steps = 500)), predictions = sapply(rows, c))
}
# A slope for each threshold, tested by Wald with the sandwich of the expanded data.
people <- housing[rep(seq_len(nrow(housing)), housing$Freq), ]
fit <- clm(Sat ~ Infl, nominal = ~Cont, data = people)
x <- model.matrix(~Infl + Cont, people)
each <- function(b) {
  cuts <- cbind(-Inf, outer(rep(1, nrow(x)), b[1:2]) + outer(x[, 4], b[3:4]), Inf) - c(x[, 2:3] %*% b[5:6])
  log(plogis(cuts[cbind(seq_len(nrow(x)), as.integer(people$Sat) + 1)]) - plogis(cuts[cbind(seq_len(nrow(x)), as.integer(people$Sat))]))
}
robust <- vcov(fit) %*% crossprod(numDeriv::jacobian(each, coef(fit))) %*% vcov(fit)
apart <- c(0, 0, 1, -1, 0, 0)
out$ordinal_wald <- c(sum(apart * coef(fit))^2 / (apart %*% robust %*% apart))

out$versions <- c(R = format(getRversion()), sapply(c("car", "sandwich", "logistf", "ordinal", "nnet", "VGAM", "rms"), function(p) format(packageVersion(p))))
out$versions <- paste(names(out$versions), out$versions, collapse = ", ")
lines <- sapply(names(out), function(name) sprintf('"%s": %s', name, jsonlite::toJSON(out[[name]], digits = I(10), auto_unbox = TRUE)))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "r_values.json")
