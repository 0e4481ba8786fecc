# Prints reference.json, which the tests compare with:  Rscript reference.R > reference.json
# It needs the package survey (r-cran-survey in Debian, r-survey in conda-forge).
suppressMessages(library(survey))
set.seed(17)
json <- function(...) {
  fields <- lapply(list(...), function(x) {
    if (is.character(x)) return(x)
    text <- ifelse(is.na(x), "null", formatC(x, digits = 12, format = "g", width = 1))
    if (length(x) == 1) text else paste0("[", paste(text, collapse = ", "), "]")
  })
  paste0("{\n", paste0('"', names(fields), '": ', fields, collapse = ",\n"), "\n}")
}

# TRIM's linear model is this GLM. Sites come and go, and visits are missed.
years <- c(2008:2013, 2016, 2019)
counts <- expand.grid(year = years, site = factor(1:6))
size <- c(900, 250, 60, 30, 8, 400)[counts$site]
counts$birds <- rnbinom(nrow(counts), mu = size * 0.93^(counts$year - 2008), size = 12)
counts$birds[c(3, 9:12, 22:24, 29, 41:45)] <- NA
sites <- glm(birds ~ site + year, quasipoisson, counts, control = list(epsilon = 1e-12))

# With three visits, the interval is the usual t interval of a quasi-Poisson model.
three <- data.frame(year = c(2019, 2020, 2023), birds = c(412, 330, 305))
one <- glm(birds ~ year, quasipoisson, three, control = list(epsilon = 1e-14))

# Jolly's second method is a ratio estimator, for a frame of transects of the mean area.
lakes <- data.frame(lake = rep(1:2, c(9, 6)), area = round(runif(15, 2, 9), 1))
lakes$birds <- rnbinom(15, mu = lakes$area * c(30, 8)[lakes$lake], size = 1.5)
whole <- c(400, 90)
lakes$frame <- whole[lakes$lake] / ave(lakes$area, lakes$lake)
totals <- sapply(1:2, function(at) {
  design <- svydesign(~1, fpc = ~frame, data = lakes[lakes$lake == at, ])
  unlist(predict(svyratio(~birds, ~area, design), total = whole[at]))
})

cat(json(
  made_with = sprintf('"R %s, survey %s"', getRversion(), packageVersion("survey")),
  sites = json(years = years, birds = counts$birds, slope = coef(sites)[["year"]],
               fitted = fitted(sites)),
  three = json(years = three$year, birds = three$birds, slope = coef(one)[["year"]],
               reach = qt(0.975, 1) * sqrt(vcov(one)["year", "year"])),
  lakes = json(lake = lakes$lake, area = lakes$area, birds = lakes$birds, whole = whole,
               total = totals[1, ], se = totals[2, ])
), "\n", sep = "")
