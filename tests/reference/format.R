# The pieces of a file of cases, as README.md describes it. fits.R, effects.R and inference.R build theirs from these.

# Expected values by label. `labels` is a vector, or a matrix with a column for each level of the index.
labelled <- function(labels, values) {
  stopifnot(NROW(labels) == length(values), length(values) > 0)
  label <- function(row) unname(if (is.matrix(labels)) labels[row, ] else labels[[row]])
  lapply(seq_along(values), function(row) list(label(row), unname(values[[row]])))
}

# What a check asks: the function `name` of the package, with the fit and then these arguments.
question <- function(name, args = NULL, kwargs = NULL) {
  Filter(length, list(call = name, args = as.list(args), kwargs = kwargs))
}

# A check of a Series, or of one column of a table. `...` holds `column`, `atol` or `exact_labels`.
check <- function(asked, labels, values, rtol, ...) c(asked, list(..., values = labelled(labels, values), rtol = rtol))

# A check of each column of the matrix `values`.
check_columns <- function(asked, labels, columns, values, rtol, ...) {
  stopifnot(ncol(values) == length(columns))
  lapply(seq_along(columns), function(j) check(asked, labels, values[, j], rtol, column = columns[j], ...))
}

# A case. Its options name the textbook's covariance and fixed covariates, so that the defaults cannot move it.
# `rows` holds `data` and any `assign` and `query`; `packages` are those that computed the values.
case <- function(area, id, rows, formula, options, packages, checks, engines = "auto") {
  stopifnot(!is.null(options$cov))
  versions <- sapply(packages, function(package) packageDescription(package)$Version)
  c(list(id = id, area = area), rows,
    list(formula = formula, options = c(options, covariates = "fixed"), engines = I(engines),
         source = paste(packages, versions, collapse = "; "), checks = unname(checks)))
}

# One case a line, so that a change shows which cases moved.
write_cases <- function(cases, path) {
  lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(10), na = "null")
  writeLines(c("[", paste(lines, collapse = ",\n"), "]"), path)
}

# MASS's birthwt with named races, as a case loads it, and patsy's names for their columns.
BIRTHS <- list(data = c("MASS", "birthwt"),
               assign = list(race = "race.astype('category').cat.rename_categories(['white', 'black', 'other'])"))
RACES <- c("race[T.black]", "race[T.other]")
