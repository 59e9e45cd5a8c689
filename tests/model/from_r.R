# Writes from_r.jsonl, the expected values of test_against_r.py:  Rscript from_r.R > from_r.jsonl
# Counts are fitted as repeated rows, and sampling weights as prior weights with a sandwich.
suppressMessages({library(sandwich); library(brglm2); library(nnet)})

births <- transform(MASS::birthwt, race = factor(race), copies = 1 + ftv, weight = lwt / 100, shift = -age / 400,
                    visits = pmin(ftv, 2), total = 4 + ftv, successes = pmin(ptl + low + ui, 3))
tight <- list(epsilon = 1e-15, maxit = 2000)
schemes <- list(
  list(), list(offset = "shift"), list(counts = "copies"), list(cov = "HC0"), list(cov = "HC1", counts = "copies"),
  list(cov = "HC2", offset = "shift"), list(cov = "HC3", counts = "copies"), list(weights = "weight"),
  list(weights = "weight", cov = "HC3"), list(weights = "weight", counts = "copies", cov = "HC1"),
  list(cluster = "age"), list(cluster = "age", weights = "weight"), list(cluster = "age", counts = "copies"))

# sandwich has no methods for multinom.
estfun.multinom <- function(x, ...) {
  X <- model.matrix(~ race + smoke, rows)
  do.call(cbind, lapply(2:3, function(k) X * residuals(x)[, k] * rows$w))
}
bread.multinom <- function(x, ...) vcov(x) * nrow(rows)

rows_for <- function(options) {
  rows <- if (is.null(options$counts)) births else births[rep(seq_len(nrow(births)), births$copies), ]
  rows$w <- if (is.null(options$weights)) 1 else rows$weight / mean(rows$weight)  # polr's sandwich needs mean 1
  rows$o <- if (is.null(options$offset)) 0 else rows$shift
  rows
}

kind_of <- function(options) c(options$cov, if (!is.null(options$weights)) "HC0", "model")[1]

covariance <- function(model, options, rows) {
  if (!is.null(options$cluster)) return(vcovCL(model, cluster = rows$age))
  if (kind_of(options) == "model") return(vcov(model))
  if (inherits(model, "lm")) return(vcovHC(model, type = kind_of(options)))
  sandwich(model, adjust = kind_of(options) == "HC1")
}

emit <- function(outcome, options, params, variances, llf) {
  case <- list(formula = paste(outcome, "~ race + smoke"), options = options, params = I(unname(c(params))),
               bse = I(unname(sqrt(c(variances)))))
  if (is.null(options$weights)) case$llf <- as.numeric(llf)
  cat(jsonlite::toJSON(case, auto_unbox = TRUE, digits = I(9)), "\n", sep = "")
}

one_predictor <- function(outcome, options) {
  rows <- rows_for(options)
  rows$n <- if (is.null(options$trials)) 1 else rows$total
  rows$y <- rows[[outcome]] / rows$n
  formula <- y ~ race + smoke + offset(o)
  family <- if (options$family != "binomial") poisson() else binomial(c(options$link, "logit")[1])
  start <- c(family$linkfun(mean(rows$y)), 0, 0, 0)
  model <- suppressWarnings(
    if (options$family == "gaussian") lm(formula, rows, weights = w)
    else if (is.null(options$penalty)) glm(formula, family, rows, weights = w * n, start = start, control = tight)
    else glm(formula, family, rows, weights = n, method = "brglmFit", type = "MPL_Jeffreys", epsilon = 1e-12))
  p <- fitted(model)
  llf <- if (options$family == "binomial") sum(rows$n * (rows$y * log(p) + (1 - rows$y) * log(1 - p))) else logLik(model)
  emit(outcome, options, coef(model), diag(covariance(model, options, rows)), llf)
}

for (scheme in schemes) {
  one_predictor("bwt", c(family = "gaussian", scheme))
  one_predictor("ftv", c(family = "poisson", scheme))
  one_predictor("successes", c(family = "binomial", trials = "total", scheme))
  for (link in c("logit", "probit", "cloglog", "log", "identity"))
    one_predictor("low", c(family = "binomial", link = link, scheme))
  if (kind_of(scheme) %in% c("HC2", "HC3")) next
  rows <- rows_for(scheme)
  for (link in c("logit", "probit")) {
    model <- MASS::polr(factor(visits) ~ race + smoke + offset(o), rows, weights = w, Hess = TRUE,
                        method = c(logit = "logistic", probit = "probit")[link], control = list(reltol = 1e-15))
    emit("visits", c(family = "ordinal", link = link, scheme), c(coef(model), model$zeta),
         diag(covariance(model, scheme, rows)), logLik(model))
  }
  if (!is.null(scheme$offset)) next
  model <- multinom(factor(visits) ~ race + smoke, rows, weights = w, Hess = TRUE, trace = FALSE, reltol = 1e-15)
  emit("visits", c(family = "multinomial", scheme), t(coef(model)), diag(covariance(model, scheme, rows)), logLik(model))
}

for (scheme in schemes[1:3]) {
  one_predictor("ptl", c(family = "poisson", penalty = "firth", scheme))
  one_predictor("successes", c(family = "binomial", trials = "total", penalty = "firth", scheme))
  for (link in c("logit", "probit", "cloglog"))
    one_predictor("ht", c(family = "binomial", link = link, penalty = "firth", scheme))
}
