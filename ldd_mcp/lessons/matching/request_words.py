"""What is known about a request's words before any lesson is seen. None of it is indexed."""

#: Words that any software project uses daily, most of them in several senses. One of them alone
#: does not show what a request is about.
EVERYDAY = """
    access action active age api app application area array attribute author base block body branch
    browser build button candidate character class clean clear cli client close column command
    commit component condition config configuration connect content context control convert copy
    count data date day default define delete description detail directory display draft edit
    element empty end entry environment event example exception execute expect extension external
    extract feature field filter find flag folder form format frame full generate global group head
    header help hook html id image include index info information init input insert install instance
    interface internal item job join key label language large layout length level library limit link
    list load local location log long lookup loop main manager map mark match max member memory menu
    merge message min missing mode model module move multiple node note null number object open
    operation option order output package page parameter parent parse parser path pattern plugin
    point position print process profile program project prompt property public pull push python
    query range raw read record reference release reload remove replace report request require
    reset resource response rewrite root row rule save scan scope screen script search section
    select send server service setting setup share short single size skip small sort source split
    start state statement status step stop store string structure style support switch system table
    tag target task template text title tool top total track type unit url user variable version
    view warning window word worker
"""

#: Words for work that writes no code. Refactoring and renaming do, so lessons apply to them.
UPKEEP = """
    announcement badge changelog comment contributing cosmetic doc docs docstring documentation
    faq grammar guide indentation licence license lint linter paragraph proofread readme rebase
    reformat reword sentence spellcheck spelling squash tutorial typo wording
"""
