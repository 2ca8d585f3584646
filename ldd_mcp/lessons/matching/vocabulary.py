"""What recall knows about words before it has seen any lesson.

The families and stop words are part of the index: changing them needs a migration that reindexes.
"""

#: One family a line. Words of a family tend to describe the same pitfall.
FAMILIES = """
    delete remove drop erase purge prune discard wipe
    empty blank whitespace
    null none nil undefined missing absent
    quote apostrophe escape unescape delimiter literal
    interpolate concatenate format splice template
    rename move swap
    copy clone snapshot backup
    duplicate unique distinct dedupe twice
    rebuild recreate regenerate reconstruct restore
    column field attribute property
    row record entry
    option flag switch argument parameter
    string text str
    integer int number numeric digit
    float double decimal round precision
    boolean bool truthy falsy true false
    list array tuple sequence
    dict dictionary map mapping hash
    case lowercase uppercase lower upper casefold insensitive capital
    unicode ascii utf encoding encode decode accent emoji
    byte binary blob buffer
    serialize serialise json dump pickle marshal
    parse parser split tokenize regex pattern
    prefix suffix startswith endswith start begin
    trim strip slice truncate cut shorten
    sort order ascending descending alphabetical
    compare comparison equal match identical
    convert cast coerce conversion
    detect sniff infer guess recognise recognize
    error exception raise throw catch fail
    skip ignore suppress swallow silent quiet
    transaction commit rollback savepoint atomic
    race concurrent parallel thread lock mutex simultaneous
    async await promise callback coroutine
    retry resend again repeat idempotent
    wait sleep delay timeout
    cache memoize memoise stale
    lazy generator iterator stream yield
    close release cleanup dispose leak
    batch chunk bulk
    page pagination paginate offset limit
    date time timestamp datetime timezone utc
    path file folder directory filename
    import dependency package install library
    version upgrade deprecated compatible
    default fallback
    overwrite replace clobber upsert
    insert append write save store
    read load fetch
    count total sum counter
    loop iterate foreach
    login authenticate auth permission authorize session
    secret password credential token
    request response http api endpoint
    config setting configuration environment env
    boundary bound inclusive exclusive range
"""

#: Words that turn up in any plan. A small store's own counts cannot reveal them.
GENERIC = """
    add after all already also always another any anything apply approach argument back before
    both bug call case change check code correct create current different each either else
    enough error even every everything exist existing fail file fine first fix fixed function
    get give go good handle here however implement instead issue just keep know last leave let
    like line look make many mean method more most must name need never new next no not nothing
    now off old once one only other out over own part pass place problem put rather result
    return right run safe same second see set show simple simply since some something still sure
    take test thing think three through time too try turn two under up update use used using
    value very want way well whether whole without work write wrong
"""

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

#: Words for work that changes no behaviour.
CHORES = """
    annotation announcement badge changelog comment contributing cosmetic doc docstring document
    documentation faq formatter guide hint licence license lint linter paragraph prettier proofread
    readme rebase refactor reformat rename reword sentence spellcheck spelling tidy tutorial typo
    unused wording
"""

#: A request with one of these may still change code, so lessons about code apply to it.
CHORES_IN_CODE = "annotation document hint refactor rename tidy unused"

#: Function words of German, French, Spanish, Portuguese, Italian and Russian.
FOREIGN_STOPWORDS = """
    auf das dem den der die ein eine einen fur ich ist mit sich sind und von wird zu
    au aux avec ce dans de des du elle en est et il je la le les ne par pour que qui sont sur un une
    al con del el es las lo los para por se una da em os um uma che di gli
    в и из к как на по с то что это я
"""

#: Words that any traceback or test log holds.
LOG_NOISE = """
    actual assert assertion attribute call caused code collected command err error errors
    exception exit expected failed failure failures fatal file found got last lib line main module
    most named object packages passed process py pytest python raise raised received recent return
    returned self session site src status stderr stdout summary test tests traceback warning
"""
