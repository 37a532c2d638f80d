//! What a template reads, calls and tests, from its syntax tree.

use std::ops::Range;

use minijinja::machinery::ast::{BinOpKind, CallArg, Expr, Stmt, UnaryOpKind};
use minijinja::machinery::{parse, parse_expr};

use super::Syntax;
use super::ansible::names::{Kind, short, takes_a_pattern};
use super::lookup::{Key, Lookup};

#[derive(Default)]
pub struct Outline {
    pub lookups: Vec<Lookup>,
    /// Where each operand ends that is taken as true or false.
    pub condition_ends: Vec<usize>,
    /// Each `a` in `a.b is defined` or `a.b | default`, which may be undefined itself.
    pub optional_parents: Vec<Range<usize>>,
    pub callees: Vec<(Kind, String)>,
    pub functions: Vec<String>,
    /// The regular expressions that are constants.
    pub patterns: Vec<String>,
    pub outputs: Vec<Output>,
    literals: Vec<Literal>,
}

/// One `{{ }}`.
pub struct Output {
    pub end: usize,
    pub roots: Vec<String>,
    pub literals: Vec<Literal>,
    /// It has one of Ansible's filters or tests, or a method.
    pub uses_ansible: bool,
    /// It has a `quote`, and ends in neither that nor `raw`.
    pub quotes_a_part: bool,
}

/// Text in quotes.
pub struct Literal {
    pub range: Range<usize>,
    pub value: String,
    /// It is an argument of a filter or test for regular expressions.
    pub is_pattern: bool,
}

/// How an expression is used.
#[derive(Clone, Copy, Default)]
struct Use {
    is_conditional: bool,
    is_tested: bool,
    is_condition: bool,
    is_pattern: bool,
}

impl Use {
    fn operand(self) -> Self {
        Self { is_conditional: self.is_conditional, is_pattern: self.is_pattern, ..Self::default() }
    }

    fn condition(self) -> Self {
        Self { is_condition: true, ..self.operand() }
    }

    fn tested(self) -> Self {
        Self { is_tested: true, ..self.operand() }
    }

    fn branch(self) -> Self {
        Self { is_conditional: true, ..self }
    }
}

impl Outline {
    /// Empty for bad syntax, which compiling reports.
    pub fn of(source: &str, syntax: Syntax) -> Self {
        let mut outline = Self::default();
        if syntax == Syntax::Expression {
            parse_expr(source).iter().for_each(|tree| outline.expression(tree, Use::default()));
        } else if let Ok(tree) = parse(source, "", syntax.environment().syntax().clone()) {
            outline.statements(&[tree], Use::default());
        }
        outline
    }

    fn output(&mut self, expression: &Expr<'_>, used: Use) {
        let lookups_before = self.lookups.len();
        let callees_before = self.callees.len();
        self.literals.clear();
        let whole = self.lookup(expression, used);
        self.lookups.extend(whole.map(|lookup| Lookup { is_written: true, ..lookup }));
        let callees = &self.callees[callees_before..];
        let quotes = callees.iter().filter(|(_, name)| short(name) == "quote").count();
        let last_filter = if let Expr::Filter(it) = expression { short(it.name) } else { "" };
        self.outputs.push(Output {
            end: expression.span().end_offset as usize,
            roots: self.lookups[lookups_before..].iter().map(|lookup| lookup.root.clone()).collect(),
            literals: std::mem::take(&mut self.literals),
            uses_ansible: callees.iter().any(|(kind, name)| kind.is_added(name)),
            quotes_a_part: last_filter != "raw" && quotes > usize::from(last_filter == "quote"),
        });
    }

    fn statements(&mut self, statements: &[Stmt<'_>], used: Use) {
        for statement in statements {
            match statement {
                Stmt::Template(it) => self.statements(&it.children, used),
                Stmt::EmitExpr(it) => self.output(&it.expr, used),
                Stmt::IfCond(it) => {
                    self.expression(&it.expr, used.condition());
                    self.statements(&it.true_body, used.branch());
                    self.statements(&it.false_body, used.branch());
                }
                Stmt::ForLoop(it) => {
                    self.expression(&it.iter, used);
                    self.expressions(&it.filter_expr, used.condition().branch());
                    self.statements(&it.body, used.branch());
                    self.statements(&it.else_body, used.branch());
                }
                Stmt::WithBlock(it) => {
                    self.expressions(it.assignments.iter().map(|(_, value)| value), used.branch());
                    self.statements(&it.body, used);
                }
                Stmt::Set(it) => self.expression(&it.expr, used.branch()),
                Stmt::SetBlock(it) => {
                    self.expressions(&it.filter, used);
                    self.statements(&it.body, used);
                }
                Stmt::FilterBlock(it) => {
                    self.expression(&it.filter, used);
                    self.statements(&it.body, used);
                }
                Stmt::AutoEscape(it) => self.statements(&it.body, used),
                Stmt::Block(it) => self.statements(&it.body, used),
                Stmt::Macro(it) => {
                    self.expressions(&it.defaults, used.branch());
                    self.statements(&it.body, used.branch());
                }
                Stmt::CallBlock(it) => {
                    self.call(&it.call.expr, &it.call.args, used);
                    self.statements(&it.macro_decl.body, used.branch());
                }
                Stmt::Do(it) => self.call(&it.call.expr, &it.call.args, used),
                Stmt::EmitRaw(_) | Stmt::Import(_) | Stmt::FromImport(_) | Stmt::Extends(_) | Stmt::Include(_) => {}
            }
        }
    }

    fn expressions<'a>(&mut self, expressions: impl IntoIterator<Item = &'a Expr<'a>>, used: Use) {
        expressions.into_iter().for_each(|expression| self.expression(expression, used));
    }

    fn expression(&mut self, expression: &Expr<'_>, used: Use) {
        let takes_filter = matches!(
            expression,
            Expr::Var(_) | Expr::GetAttr(_) | Expr::GetItem(_) | Expr::Slice(_) | Expr::Filter(_) | Expr::Call(_)
        );
        if used.is_condition && takes_filter {
            self.condition_ends.push(expression.span().end_offset as usize);
        }
        let operand = used.operand();
        match expression {
            Expr::Var(_) | Expr::GetAttr(_) | Expr::GetItem(_) => {
                let lookup = self.lookup(expression, used);
                self.lookups.extend(lookup);
            }
            Expr::Const(it) => self.literals.extend(it.value.as_str().map(|value| Literal {
                range: it.span().start_offset as usize..it.span().end_offset as usize,
                value: value.to_owned(),
                is_pattern: used.is_pattern,
            })),
            Expr::Slice(it) => {
                self.expressions([&it.expr].into_iter().chain(&it.start).chain(&it.stop).chain(&it.step), operand)
            }
            Expr::UnaryOp(it) if matches!(it.op, UnaryOpKind::Not) => self.expression(&it.expr, used.condition()),
            Expr::UnaryOp(it) => self.expression(&it.expr, operand),
            Expr::BinOp(it) if matches!(it.op, BinOpKind::ScAnd | BinOpKind::ScOr) => {
                self.expression(&it.left, used.condition());
                self.expression(&it.right, used.branch());
            }
            Expr::BinOp(it) => self.expressions([&it.left, &it.right], operand),
            Expr::Compare(it) => {
                self.expressions([&it.expr].into_iter().chain(it.ops.iter().map(|op| &op.expr)), operand)
            }
            Expr::IfExpr(it) => {
                self.expression(&it.test_expr, used.condition());
                self.expressions([&it.true_expr].into_iter().chain(&it.false_expr), used.branch());
            }
            Expr::Filter(it) => {
                let (subject, arguments) = match short(it.name) {
                    "default" | "d" => (used.tested(), operand.branch()),
                    "ternary" => (used.condition(), operand.branch()),
                    _ => (operand, operand),
                };
                self.optional_parents.extend(it.expr.iter().filter(|_| subject.is_tested).flat_map(optional_parents));
                self.expressions(&it.expr, subject);
                self.apply(Kind::Filter, it.name, &it.args, arguments);
            }
            Expr::Test(it) => {
                let asks_if_defined = matches!(it.name, "defined" | "undefined");
                self.optional_parents.extend(optional_parents(&it.expr).into_iter().filter(|_| asks_if_defined));
                // Jinja's other tests take an undefined value too, but that must not hide a mistyped name.
                let takes_undefined =
                    asks_if_defined || !matches!(it.expr, Expr::Var(_)) && !Kind::Test.is_added(it.name);
                self.expression(&it.expr, if takes_undefined { used.tested() } else { operand });
                self.apply(Kind::Test, it.name, &it.args, operand);
            }
            Expr::Call(it) => self.call(&it.expr, &it.args, operand),
            // A list may hold an undefined value, for `select('defined')` to drop.
            Expr::List(it) => self.expressions(&it.items, operand.branch()),
            Expr::Tuple(it) => self.expressions(&it.items, operand.branch()),
            Expr::Map(it) => self.expressions(it.keys.iter().chain(&it.values), operand.branch()),
        }
    }

    /// A filter or a test, without its subject.
    fn apply(&mut self, kind: Kind, name: &str, arguments: &[CallArg<'_>], used: Use) {
        self.callees.push((kind, name.to_owned()));
        // A filter such as `map('upper')` is given another by name.
        let inner = match (kind, name) {
            (Kind::Filter, "map") => Some((Kind::Filter, 0)),
            (Kind::Filter, "select" | "reject") => Some((Kind::Test, 0)),
            (Kind::Filter, "selectattr" | "rejectattr") => Some((Kind::Test, 1)),
            _ => None,
        };
        if let Some((inner_kind, at)) = inner
            && let Some(inner_name) = constant_text(arguments.get(at))
        {
            self.arguments(&arguments[..at], used);
            return self.apply(inner_kind, &inner_name, &arguments[at + 1..], used);
        }
        let is_pattern = takes_a_pattern(name);
        self.patterns.extend(constant_text(arguments.first()).filter(|_| is_pattern));
        self.arguments(arguments, Use { is_pattern, ..used });
    }

    /// `None` if it starts from something that is computed.
    fn lookup(&mut self, expression: &Expr<'_>, used: Use) -> Option<Lookup> {
        let (parent, key) = match expression {
            Expr::Var(it) => {
                let Use { is_conditional, is_tested, .. } = used;
                return Some(Lookup {
                    root: it.id.to_owned(),
                    keys: Vec::new(),
                    is_conditional,
                    is_tested,
                    is_written: false,
                });
            }
            Expr::GetAttr(it) => (&it.expr, Key::Constant(it.name.into())),
            Expr::GetItem(it) => (&it.expr, self.key(&it.subscript_expr, used.operand())),
            computed => {
                self.expression(computed, used.operand());
                return None;
            }
        };
        let mut lookup = self.lookup(parent, used)?;
        lookup.keys.push(key);
        Some(lookup)
    }

    fn key(&mut self, subscript: &Expr<'_>, used: Use) -> Key {
        if let Some(constant) = subscript.as_const() {
            return Key::Constant(constant);
        }
        let lookup = self.lookup(subscript, used);
        self.lookups.extend(lookup.clone());
        lookup.map_or(Key::Computed, |lookup| Key::Lookup(Box::new(lookup)))
    }

    fn call(&mut self, callee: &Expr<'_>, arguments: &[CallArg<'_>], used: Use) {
        match callee {
            Expr::GetAttr(it) if matches!(&it.expr, Expr::Var(receiver) if receiver.id == "loop") => {}
            Expr::GetAttr(it) => {
                self.callees.push((Kind::Method, it.name.to_owned()));
                self.expression(&it.expr, used);
            }
            Expr::Var(it) => self.functions.push(it.id.to_owned()),
            function => self.expression(function, used),
        }
        self.arguments(arguments, used);
    }

    fn arguments(&mut self, arguments: &[CallArg<'_>], used: Use) {
        for argument in arguments {
            let (CallArg::Pos(it) | CallArg::Kwarg(_, it) | CallArg::PosSplat(it) | CallArg::KwargSplat(it)) = argument;
            self.expression(it, used);
        }
    }
}

fn constant_text(argument: Option<&CallArg<'_>>) -> Option<String> {
    let CallArg::Pos(argument) = argument? else { return None };
    argument.as_const()?.as_str().map(str::to_owned)
}

/// For `a.b.c`, the places of `a` and `a.b`.
fn optional_parents(expression: &Expr<'_>) -> Vec<Range<usize>> {
    let mut ends = Vec::new();
    let mut parent = expression;
    let root = loop {
        parent = match parent {
            Expr::GetAttr(it) => &it.expr,
            Expr::GetItem(it) => &it.expr,
            Expr::Var(root) => break root,
            _ => return Vec::new(),
        };
        ends.push(parent.span().end_offset as usize);
    };
    // A step, a host or a field of the cluster that does not exist is a mistake, whatever follows it.
    let required = match root.id {
        "steps" | "cluster" => ends.len(),
        "hostvars" => 2,
        _ => 0,
    };
    ends.into_iter().rev().skip(required).map(|end| root.span().start_offset as usize..end).collect()
}
