//! The machine code that aleak adds to boot a core, call firmware and find registers.

/// The state in which a function is entered.
pub(crate) struct Call<'a> {
    pub target: u32,
    pub stack_pointer: u32,
    pub global_pointer: Option<u32>,
    pub thread_pointer: Option<u32>,
    pub arguments: &'a [u32],
}

/// Code that makes a [`Call`]. Its register writes finish before the target is fetched.
#[derive(Clone)]
pub(crate) struct Stub {
    /// The call returns to the end of this, which is word-aligned.
    pub code: Vec<u8>,
    /// What goes there to call again, and what goes there to stay.
    pub again: Vec<u8>,
    pub stay: Vec<u8>,
}

/// Instructions of four bytes each, which move a word in memory into one register and out again.
pub(crate) struct RegisterWrites {
    /// Comes first, and leaves that register alone.
    pub set_up: Vec<u32>,
    pub load: u32,
    /// Takes the word from another register.
    pub copy: u32,
    pub clear: u32,
    pub nop: u32,
    pub jump_to_itself: u32,
}

pub(crate) trait Sequences: Sync {
    /// Stub, buffers and stack go below this address, as high as the firmware leaves room.
    fn scratch_top(&self) -> u32;

    /// What lies at the reset address to lead the core to `stub`.
    fn reset_code(&self, stub: u32) -> Vec<u8>;

    fn stub(&self, call: &Call) -> Stub;

    /// Code that loads the word at `from` into a register, leaves no other copy in the core, and then loops.
    fn load_register(&self, register: usize, from: u32) -> Vec<u8>;

    fn register_writes(&self, register: usize, from: u32) -> RegisterWrites;

    /// An endless loop that does a bit of all that a core may count, and the same in each round. It reads `from`.
    fn busy_loop(&self, from: u32) -> Vec<u8> {
        self.register_writes(1, from).jump_to_itself.to_le_bytes().to_vec()
    }
}
