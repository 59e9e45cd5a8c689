# Writes from_r.jsonl, the expected values of test_effects_against_r.py:  Rscript from_r.R > from_r.jsonl
# Each line is one table: its labels, estimates and standard errors, from the package marginaleffects.
suppressMessages({library(marginaleffects); library(sandwich); library(splines)})
options(marginaleffects_numDeriv = list(method = "Richardson"), warn = -1)
tight <- list(epsilon = 1e-14, maxit = 100)

tables <- function(case, model, rows, factor, number, by, at, covariance = vcov(model), risks = TRUE) {
  ask <- function(f, ..., data = rows) f(model, newdata = data, vcov = covariance, wts = "w", ...)
  emit <- function(call, args, kwargs, labels, found) {
    labels <- cbind(if (!is.null(kwargs$by)) as.character(found[[by]]), found[["group"]] |> as.vector(), labels)
    line <- list(case = case, call = call, args = I(args), kwargs = kwargs, labels = labels,
                 estimate = I(found$estimate), std_error = I(found$std.error))
    cat(jsonlite::toJSON(line, auto_unbox = TRUE, digits = I(8), null = "null"), "\n", sep = "")
  }
  slopes <- function(kwargs, ...) {
    found <- ask(avg_slopes, eps = 1e-5 * sd(rows[[number]]), ...)
    emit("marginal_effects", character(), kwargs, cbind(found$term, sub("dY/dX", "slope", found$contrast)), found)
  }
  slopes(NULL, variables = c(factor, number))
  slopes(list(by = by), variables = c(factor, number), by = by)
  slopes(list(at = setNames(list(at), number)), variables = factor, data = replace(rows, number, at))
  found <- ask(avg_predictions, variables = factor)
  emit("level_means", factor, NULL, as.character(found[[factor]]), found)
  scales <- if (risks) list(risk_ratio = log, marginal_odds_ratio = qlogis)
  levels <- levels(rows[[factor]])
  for (measure in names(scales)) {  # of the second level's mean against the first's, by the delta method
    gap <- function(means) with(split(scales[[measure]](means), found[[factor]]), get(levels[2]) - get(levels[1]))
    jacobian <- numDeriv::jacobian(gap, found$estimate)
    ratios <- list(group = unique(found[["group"]]), estimate = exp(gap(found$estimate)),
                   std.error = sqrt(diag(jacobian %*% vcov(found) %*% t(jacobian))))
    label <- rep(paste(levels[2], "-", levels[1]), nrow(jacobian))
    emit("risk_effects", factor, NULL, cbind(label, measure), ratios)
  }
}

rows <- transform(carData::Arrests, w = 1)
model <- glm(released ~ colour * employed + log(age), binomial("cloglog"), rows, control = tight)
tables("arrests", model, rows, "colour", "age", "employed", 30, vcovCL(model, cluster = ~year))

rows <- transform(subset(na.omit(carData::SLID), education > 0), w = education)
model <- lm(wages ~ sex * language + bs(age, df = 5, Boundary.knots = c(10, 80)), rows, weights = w)
tables("wages", model, rows, "language", "age", "sex", 40, vcovHC(model, "HC3"), risks = FALSE)

rows <- transform(subset(MASS::ships, service > 0), w = 1, period = factor(period), months = log(service))
model <- glm(incidents ~ type + period + year + I((year - 65)^2) + offset(months), poisson, rows, control = tight)
tables("ships", model, rows, "type", "year", "period", 70, risks = FALSE)

rows <- transform(MASS::Melanoma[rep(1:205, MASS::Melanoma$status), ], w = 1, sex = factor(sex),
                  late = factor(ifelse(year > 1970, "yes", "no")))
model <- glm(ulcer ~ sex * sqrt(thickness) + late, binomial("probit"), rows, control = tight)
tables("melanoma", model, rows, "sex", "thickness", "late", 2, vcovHC(model, "HC1"))

rows <- transform(carData::Mroz, w = age, works = 1 * (lfp == "yes"))
model <- glm(works ~ wc * inc + hc, poisson, rows, weights = w, control = tight)
tables("work", model, rows, "wc", "inc", "hc", 20, vcovHC(model, "HC0"))

rows <- transform(carData::WVS, w = 1)
model <- ordinal::clm(poverty ~ gender * degree + log(age), data = rows)
tables("poverty", model, rows, "gender", "age", "degree", 50)
