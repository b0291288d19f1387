# Writes r_designs.txt, the reference of test_formula_r.py: Rscript r_designs.R > r_designs.txt
# Each line has a right-hand side, a tab, and R's design for the new rows, column by column.
library(splines)
train <- data.frame(
  x = c(0.5, 1, 2, 2.5, 3, 4, 5.5, 7, 8, 10, 12, 20),
  w = c(-7, 3, -2.5, 0, 4, 1, -1, 6, 2, -4, 5, 9),
  k = c(10, 20, 30, 20, 10, 30, 30, 10, 20, 20, 10, 30),
  g = factor(c("b", "a", "c", "a", "b", "c", "c", "a", "b", "b", "c", "a")),
  flag = c(TRUE, FALSE, FALSE, TRUE, TRUE, FALSE, TRUE, FALSE, TRUE, FALSE, TRUE, FALSE),
  day = as.Date("2021-02-25") + 0:11
)
new <- c(1, 3, 4, 8, 10, 12)
beyond <- transform(train, x = replace(x, new, c(-3, 0.7, 3.3, 9, 19, 40)))

show <- function(right, rows = train) {
  frame <- model.frame(as.formula(paste("~", right)), train)
  design <- model.matrix(terms(frame), rows)[new, ]
  cat(right, "\t", paste(signif(zapsmall(design[, -1], 13), 9), collapse = " "), "\n", sep = "")
}
for (right in c(
  "ns(x)", "ns(x, 3)", "splines::ns(x, df=4)", "ns(x, knots=c(2, 6))", "ns(x, df=3, intercept=TRUE)",
  "ns(x, df=3, Boundary.knots=c(1, 12))", "ns(x, knots=quantile(x, probs=c(0.3, 0.6)))"
)) show(right, beyond)
for (right in c(
  "bs(x, df=5)", "bs(x, knots=c(2, 6), degree=1)", "bs(x, df=5, intercept=T)",
  "bs(x, knots=4, Boundary.knots=c(0, 25))", "bs(x, knots=seq(2, 8, by=3))",
  "poly(x, 3)", "poly(x, degree=2, raw=T)", "poly(x, 2, raw=F)", "scale(x)", "scale(x, scale=FALSE)",
  "ifelse(w > 0, x, -1)", "ifelse(w > 2, 'high', ifelse(w > -3, 'mid', 'low'))", "ifelse(flag, 1, 0)",
  "ifelse(g == 'a' | x > 7, TRUE, FALSE)", "ifelse(w > 0, log(w), 0)",
  "cut(x, c(0, 2, 7, Inf))", "cut(x, breaks=c(-Inf, 7, 2, 30), right=FALSE)",
  "cut(x, c(0.5, 3, 20), include.lowest=TRUE)", "cut(x, c(0, 3, 20), right=F, include.lowest=T)",
  "cut(x, c(0, 2, 7, 20), labels=c('z', 'm', 'a'))", "cut(x, seq(0, 20, 10), labels=FALSE)",
  "cut(x, seq(from=0, to=20, length.out=3))", "relevel(cut(x, c(0, 2, 7, 20)), ref='(2,7]')",
  "pmin(x, 5)", "pmax(w, 0)", "pmax(x, w, 3)", "pmin(pmax(w, -1), 1)",
  "relevel(g, ref='c')", "relevel(factor(g), 'b')", "relevel(factor(k), ref='30')",
  "relevel(as.factor(k), ref=2)", "relevel(g, 'c'):x", "factor(k, levels=c(30, 10, 20))",
  "factor(k, c(20, 10, 30), labels=c('p', 'q', 'p'))", "factor(flag)",
  "as.numeric(w > 0)", "as.numeric(g)", "as.numeric(flag)", "as.integer(w / 2)",
  "as.numeric(cut(x, c(0, 2, 7, 20)))", "as.character(k)", "as.logical(w)",
  "log(x, 2)", "log(x, base=3)", "floor(log(k * 100, 10))", "ceiling(x)", "trunc(w)", "round(x)",
  "round(w / 3, digits=1)", "plogis(w)", "qlogis(x / 21)", "sin(2 * pi * x / 12)", "atan(w)",
  "I(!flag)", "I(!(w > 0))", "I(!w > 0)", "I(x * !flag)", "I(flag == T)", "I(x > 2 & w < 3)",
  "I(x > 9 | w < 0 & !flag)", "I(g %in% c('a', 'c'))", "I(!g %in% c('a'))", "I(w %in% -4:0)",
  "I(k %in% c('10', 30))", "I(x * k %in% c(10, 20))", "I(w %% 3)", "I(-w %% 3)", "I(w %/% 2)",
  "I(2 * w %% 3)", "I((2 * w) %% 3)", "I(x / k %% 7 %/% 2)", "I(w^2 %% 5 * 2)", "I(k %% 20 == 0)",
  "I(day > '2021-03-01')", "I(day >= as.Date('2021-03-04'))", "as.numeric(day)",
  "as.numeric(day - as.Date('2021-01-01'))",
  "x %in% w", "x %in% g", "g + x %in% g", "(x + w) %in% k", "x + w %in% (k + x)", "x * w %in% k",
  "(x + w) / k", "g / x", "flag:x", "I(w > 0):x", "flag * x", "x + x:flag", "g * flag",
  "flag + flag:g", "(x + w + k)^2", "x * w * k - x:w:k", "C(g, contr.sum)", "C(g, contr.helmert)",
  "C(g, contr.poly)", "C(g, contr.SAS)"
)) show(right)
